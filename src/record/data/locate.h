// Finds the object that holds a live address.
#pragma once

#include "record/data/process.h"

// An access, and the address that it went to.
struct touch {
    const struct raw_sample *sample;
    struct code_point code;
    const struct catalog_access *access;
    uint64_t address;
};

// The type that the blocks of a heap site have been seen to be arrays of.
MAP_TYPE(site_type_map, uint64_t, const struct data_type *); // by a block's `calls`

struct search {
    struct catalog *catalog;
    struct site_type_map site_types;
    bool is_live; // the processes can be asked about
};

// Tries global variables, heap blocks, stack frames, sampled heap sites and mappings, in that
// order.
struct catalog_spot locate_touch(struct search *search, struct process_memory *memory,
                                 const struct touch *touch);
