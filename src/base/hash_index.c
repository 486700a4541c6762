#include "base/hash_index.h"

#include "base/alloc.h"

void hash_index_deinit(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){ 0 };
}

static void place(struct hash_index *index, struct hash_slot slot)
{
    uint32_t at = slot.hash & index->mask;
    while (index->slots[at].position_plus_1)
        at = (at + 1) & index->mask;
    index->slots[at] = slot;
}

static void grow(struct hash_index *index)
{
    struct hash_index old = *index;
    index->mask = old.slots ? old.mask * 2 + 1 : 15;
    index->slots = new_array(struct hash_slot, (size_t)index->mask + 1);
    for (size_t at = 0; old.slots && at <= old.mask; at++) {
        if (old.slots[at].position_plus_1)
            place(index, old.slots[at]);
    }
    free(old.slots);
}

void hash_index_add(struct hash_index *index, uint32_t hash)
{
    if (index->count >= index->mask - index->mask / 3)
        grow(index);
    place(index, (struct hash_slot){ hash, ++index->count });
}

static uint32_t slot_of(const struct hash_index *index, struct hash_keys keys, uint32_t position)
{
    uint32_t at = hash_bytes(hash_key_at(keys, position), keys.key_size) & index->mask;
    while (index->slots[at].position_plus_1 != position + 1)
        at = (at + 1) & index->mask;
    return at;
}

// Empties a slot, and files again those after it, which a search could otherwise not reach.
static void vacate(struct hash_index *index, uint32_t at)
{
    index->slots[at].position_plus_1 = 0;
    for (;;) {
        at = (at + 1) & index->mask;
        struct hash_slot slot = index->slots[at];
        if (!slot.position_plus_1)
            return;
        index->slots[at].position_plus_1 = 0;
        place(index, slot);
    }
}

uint32_t hash_index_remove(struct hash_index *index, struct hash_keys keys, const void *key)
{
    uint32_t position = hash_index_find(index, keys, key);
    if (position == HASH_ABSENT)
        return HASH_ABSENT;
    vacate(index, slot_of(index, keys, position));
    uint32_t last = --index->count;
    if (position != last)
        index->slots[slot_of(index, keys, last)].position_plus_1 = position + 1;
    return position;
}
