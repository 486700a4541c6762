// The loops of a function, as a forest. Every cycle in the graph lies in some loop, and two loops
// are either disjoint or nested. A built forest never changes, so threads may share it.
//
// Back edges to one header are one loop, as with `continue`, unless they are plainly an inner and
// an outer loop that the compiler gave one header; then two loops have that header.
// Loops nested more than 32 deep, as in tangled state machines, count as part of their parent.
#pragma once

#include "x86/cfg.h"

struct x86_loop {
    uint32_t header; // the block where the loop is entered; may be a dispatch block
    uint32_t parent; // a loop, or X86_NONE
    uint32_t depth;  // 1 for an outermost loop
    // Names the loop: the header's address or, if that is a dispatch block or heads an inner loop
    // too, the first address that is in no inner loop.
    uint64_t address;
    struct u32_vec blocks;  // in rising order, those of inner loops too
    struct u32_vec latches; // the blocks that go back to the header, in rising order
    bool is_innermost;
    bool is_irreducible; // it can be entered at other blocks than the header
};

struct x86_loops {
    const struct x86_cfg *cfg;  // borrowed
    VEC(struct x86_loop) loops; // a parent comes before its children
    uint32_t *block_loops;      // each block's innermost loop, or X86_NONE
};

struct x86_loops *x86_loops_create(const struct x86_cfg *cfg);
void x86_loops_destroy(struct x86_loops *loops);
DEFINE_AUTO_PTR(struct x86_loops, x86_loops_destroy)

// The innermost loop that holds `address`, or X86_NONE.
uint32_t x86_loop_at(const struct x86_loops *loops, uint64_t address);

// Whether `block` is in `loop` or in a loop within it.
bool x86_loop_contains(const struct x86_loops *loops, uint32_t loop, uint32_t block);
