// Tells nested loops that share a header from one loop with several back edges.
// Private to this folder.
//
// The two have the same graph, so the evidence is a counter: the inner loop steps a register and
// leaves on a test of it, and only the way round the outer loop sets that register anew.
#pragma once

#include "x86/cycles.h"
#include "x86/loops.h"

// Whether `loop` holds an inner loop with the same header; if so the caller frees its blocks.
// `children` are the cycles of `loop` that avoid its header. Each lies wholly in or out of the
// result.
bool find_loop_sharing_header(struct cycle_finder *finder, const struct x86_loop *loop,
                              const struct block_sets *children, struct u32_vec *inner);
