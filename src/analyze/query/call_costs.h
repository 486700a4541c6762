// A run's costs by instruction, and through each call: what profile formats with a call graph hold.
#pragma once

#include "analyze/query/tally.h"

// An instruction's own costs, or those of its calls to one function.
struct call_site {
    uint32_t frame;
    uint32_t callee; // a function, or 0
};

MAP_TYPE(call_site_map, struct call_site, uint64_t); // how many calls, if the run counted them

struct call_costs {
    const struct run *run;
    struct call_site_map sites;
    struct sums sums;     // by position in `sites`
    struct sums total;    // one row, of the instructions' own costs
    struct u32_vec order; // positions, by function, file, line and address
};

// `tally` must keep stacks. Under recursion a cost passes through the outermost call alone, so the
// calls to a function add up to its inclusive cost.
void call_costs_init(struct call_costs *costs, const struct tally *tally);
void call_costs_deinit(struct call_costs *costs);
