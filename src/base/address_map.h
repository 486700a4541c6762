// A number for each of many addresses that lie close together, such as those of instructions.
// Neighbours share an entry, so a walk through code misses the caches far less than in an id_map.
#pragma once

#include "base/map.h"

#define ADDRESSES_PER_GROUP 16

struct address_group {
    uint32_t values[ADDRESSES_PER_GROUP];
};

MAP_TYPE(address_map, uint64_t, struct address_group);

// The address's number, which is 0 at first. The pointer is valid until the next call.
static inline uint32_t *address_map_at(struct address_map *map, uint64_t address)
{
    struct address_group *group = address_map_get(map, address / ADDRESSES_PER_GROUP, NULL);
    return &group->values[address % ADDRESSES_PER_GROUP];
}
