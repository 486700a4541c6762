// The tracked heap blocks of one process at one moment, and what each site has allocated so far.
// A zeroed heap is empty and ready to use.
#pragma once

#include "base/map.h"
#include "binary/data/types.h"
#include "run/writer.h"

struct heap_block {
    struct address_range range;
    uint64_t weight; // the bytes that it stands for: its size, unless it was sampled
    uint64_t calls;  // a hash of those that allocated it, as one line may hold several
    uint32_t site;   // an object
    bool is_inherited;
};

struct site_use {
    struct run_heap_use row;
    double blocks;
    int64_t in_use;
    uint64_t last_change; // the heap's count of changes at that time
};

MAP_TYPE(site_use_map, uint32_t, struct site_use);

struct heap {
    VEC(struct heap_block) blocks; // in order, and none overlaps another
    struct site_use_map sites;
    int64_t in_use;
    int64_t peak;
    uint64_t changes;
    uint64_t peak_change;
};

void heap_deinit(struct heap *heap);

// Gives an empty heap the blocks of its parent, which count as nobody's allocations.
void heap_inherit(struct heap *heap, const struct heap *parent);

// Takes the place of any blocks that it overlaps.
void heap_add(struct heap *heap, struct heap_block block);
void heap_remove(struct heap *heap, uint64_t address);

// The block that holds `address`, or NULL.
const struct heap_block *heap_find(const struct heap *heap, uint64_t address);

// For an address in no tracked block: the site of the sampled blocks around it that could hold a
// `type` (which may be NULL), if they agree; or 0.
uint32_t heap_guess_site(const struct heap *heap, uint64_t address, const struct data_type *type);

// Writes a row for each site.
void heap_write_uses(struct heap *heap, struct run_writer *writer);
