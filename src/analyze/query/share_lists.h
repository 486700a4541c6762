// A tally's shares, listed by outer tuple in twelve bytes each: their sums are mostly the same few.
// Set the width of `amounts`, and leave the rest zeroed.
#pragma once

#include "analyze/query/tally.h"

struct listed_share {
    uint32_t stack;
    uint32_t amounts; // a row
    uint32_t next;    // counting from 1
};

struct share_lists {
    VEC(struct listed_share) shares;
    struct u32_vec firsts; // by outer tuple, counting from 1
    struct sums amounts;
    struct hash_index index; // of those
};

void share_lists_deinit(struct share_lists *lists);

share_visitor share_lists_add;

void share_lists_visit(const struct share_lists *lists, uint32_t outer, share_visitor *visit,
                       void *context);
