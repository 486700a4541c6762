// The ways through a loop's body. Private to this folder.
#pragma once

#include "model/loop.h"

struct block_paths {
    VEC(struct u32_vec) likeliest; // blocks, from the header to a latch; the likeliest path first
    double count;                  // of all that there are
    double main_share;             // of the weight; NAN if there is none
};

void block_paths_init(struct block_paths *paths, const struct x86_loops *loops, uint32_t loop,
                      const struct model_weights *weights);
void block_paths_deinit(struct block_paths *paths);

// Whether control has to jump to get from one block to the other.
bool block_edge_is_taken(const struct x86_cfg *cfg, uint32_t from, uint32_t to);
