// A typed hash map. A zeroed map is empty and ready to use.
//
// Entries lie in a vector in the order added, so vec_foreach visits them, and an entry's position
// can serve as its id. Adding moves the entries; removing puts the last one in the gap.
// Keys are hashed and compared as bytes, so a key type must have no padding.
//
//     MAP_TYPE(hit_map, uint64_t, uint32_t);
//     AUTO(hit_map_deinit) struct hit_map hits = { 0 };
//     *hit_map_get(&hits, address, NULL) += 1;
//     vec_foreach (hit, &hits)
//         print(hit->key, hit->value);
#pragma once

#include "base/hash_index.h"
#include "base/vec.h"

// Defines `struct NAME`, `struct NAME_entry` and these:
//   NAME_find(map, key)           the value, or NULL
//   NAME_get(map, key, &is_new)   the value, added zeroed if it was absent; is_new may be NULL
//   NAME_position(map, key)       the position of its entry, added likewise
//   NAME_remove(map, key)         whether it was there
//   NAME_deinit(map)              leaves the map empty
#define MAP_TYPE(name, key_type, value_type)                                                  \
    struct name##_entry {                                                                     \
        key_type key;                                                                         \
        value_type value;                                                                     \
    };                                                                                        \
    struct name {                                                                             \
        VEC_FIELDS(struct name##_entry);                                                      \
        struct hash_index index;                                                              \
    };                                                                                        \
    UNUSED static inline value_type *name##_find(const struct name *map, key_type key)        \
    {                                                                                         \
        uint32_t at = hash_index_find(&map->index, MAP_KEYS(map), &key);                      \
        return at == HASH_ABSENT ? NULL : &map->items[at].value;                              \
    }                                                                                         \
    UNUSED static inline uint32_t name##_position(struct name *map, key_type key)             \
    {                                                                                         \
        uint32_t at = hash_index_find(&map->index, MAP_KEYS(map), &key);                      \
        if (at != HASH_ABSENT)                                                                \
            return at;                                                                        \
        hash_index_add(&map->index, hash_bytes(&key, sizeof key));                            \
        vec_push(map, (struct name##_entry){ .key = key });                                   \
        return (uint32_t)map->count - 1;                                                      \
    }                                                                                         \
    UNUSED static inline value_type *name##_get(struct name *map, key_type key, bool *is_new) \
    {                                                                                         \
        size_t count = map->count;                                                            \
        uint32_t at = name##_position(map, key);                                              \
        if (is_new)                                                                           \
            *is_new = at == count;                                                            \
        return &map->items[at].value;                                                         \
    }                                                                                         \
    UNUSED static inline bool name##_remove(struct name *map, key_type key)                   \
    {                                                                                         \
        uint32_t at = hash_index_remove(&map->index, MAP_KEYS(map), &key);                    \
        if (at != HASH_ABSENT)                                                                \
            map->items[at] = vec_pop(map);                                                    \
        return at != HASH_ABSENT;                                                             \
    }                                                                                         \
    UNUSED static inline void name##_deinit(struct name *map)                                 \
    {                                                                                         \
        vec_deinit(map);                                                                      \
        hash_index_deinit(&map->index);                                                       \
    }                                                                                         \
    struct name

#define MAP_KEYS(map) \
    ((struct hash_keys){ (map)->items, sizeof *(map)->items, sizeof((map)->items->key) })

MAP_TYPE(id_map, uint64_t, uint32_t);
