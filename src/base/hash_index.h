// The hash table under maps and string sets: it finds a position in an array that someone else
// owns. Positions are given out in order from 0. A zeroed index is empty and ready to use.
#pragma once

#include <string.h>

#include "base/macros.h"

#define HASH_ABSENT UINT32_MAX

struct hash_slot {
    uint32_t hash;
    uint32_t position_plus_1; // 0 in an empty slot
};

struct hash_index {
    struct hash_slot *slots;
    uint32_t mask;
    uint32_t count;
};

// An array whose items each begin with a key of fixed size.
struct hash_keys {
    const void *items;
    size_t item_size;
    size_t key_size;
};

void hash_index_deinit(struct hash_index *index);

// Files the next position under `hash`.
void hash_index_add(struct hash_index *index, uint32_t hash);

// Forgets `key` and gives its position, to which the owner must move its last item.
uint32_t hash_index_remove(struct hash_index *index, struct hash_keys keys, const void *key);

// The rest is inline so that a map's key size is a constant in its lookups.

static inline uint32_t hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, MIN(size - at, 8));
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return (uint32_t)((hash * 0xd6e8feb86659fd93) >> 32);
}

// Gives each position filed under `hash` in turn, then HASH_ABSENT. Start with *step at 0.
static inline uint32_t hash_index_next(const struct hash_index *index, uint32_t hash,
                                       uint32_t *step)
{
    while (index->slots) {
        struct hash_slot slot = index->slots[(hash + (*step)++) & index->mask];
        if (!slot.position_plus_1)
            break;
        if (slot.hash == hash)
            return slot.position_plus_1 - 1;
    }
    return HASH_ABSENT;
}

// For a key that will be looked up soon, in an index that is too large for the caches.
static inline void hash_index_prefetch(const struct hash_index *index, const void *key, size_t size)
{
    if (index->slots)
        __builtin_prefetch(&index->slots[hash_bytes(key, size) & index->mask]);
}

static inline const void *hash_key_at(struct hash_keys keys, uint32_t position)
{
    return (const char *)keys.items + position * keys.item_size;
}

static inline uint32_t hash_index_find(const struct hash_index *index, struct hash_keys keys,
                                       const void *key)
{
    uint32_t hash = hash_bytes(key, keys.key_size);
    for (uint32_t step = 0;;) {
        uint32_t at = hash_index_next(index, hash, &step);
        if (at == HASH_ABSENT || memcmp(hash_key_at(keys, at), key, keys.key_size) == 0)
            return at;
    }
}
