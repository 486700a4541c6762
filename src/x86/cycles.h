// The strongly connected components of part of a graph. Private to this folder.
#pragma once

#include "x86/cfg.h"

VEC_TYPE(block_sets, struct u32_vec);

// Scratch space, kept so that a search costs only as much as the part searched.
struct cycle_finder {
    const struct x86_cfg *cfg;
    struct cycle_mark *marks;
    struct u32_vec path;
    struct u32_vec unplaced;
};

void cycle_finder_init(struct cycle_finder *finder, const struct x86_cfg *cfg);
void cycle_finder_deinit(struct cycle_finder *finder);

// Appends each largest set of `blocks` that all lead to one another without passing `excluded`,
// which may be X86_NONE. A single block counts if it leads to itself. Each set is in rising order.
void find_cycles(struct cycle_finder *finder, const struct u32_vec *blocks, uint32_t excluded,
                 struct block_sets *sets);

void block_sets_deinit(struct block_sets *sets);

// Whether a set in rising order holds `block`.
bool block_set_has(const struct u32_vec *set, uint32_t block);
