// A path with a cost on each instruction: what is estimated and scheduled, and what a what-if
// alters. Private to this folder.
#pragma once

#include "model/what_if.h"

struct priced_insn {
    struct form_cost cost; // what it adds where it stands: a fused compare is free
    bool is_unknown;
};

struct priced_path {
    const struct model_path *path;
    const struct core_costs *core;
    struct priced_insn *insns;
    double unroll;     // how many iterations share one pass through the loop control
    bool is_rewritten; // so the addresses of its instructions say nothing
    unsigned changes;  // a set of enum model_change
};

void priced_path_init(struct priced_path *priced, const struct model_path *path,
                      const struct cost_table *costs);
void priced_path_deinit(struct priced_path *priced);

// From the input's producer finishing to the instruction at `place` finishing. Negative if the one
// does not wait for the other.
double priced_latency(const struct priced_path *priced, uint32_t place,
                      const struct model_input *input);

// Sets the estimate's chain, and gives its cycles an iteration.
double priced_find_chain(const struct priced_path *priced, struct model_estimate *estimate);

// The least time that fetching one iteration takes, whatever the issue width.
double priced_fetch_cycles(const struct priced_path *priced);

void priced_estimate(const struct priced_path *priced, struct model_estimate *estimate);
