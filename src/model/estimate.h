// The cycles that one iteration takes, with its data in L1 and its branches predicted: the largest
// of four bounds. docs/how-it-works.md has the method and its limits.
#pragma once

#include "machine/costs/table.h"
#include "model/loop.h"

enum model_bound {
    MODEL_FRONT_END,
    MODEL_PORTS,
    MODEL_DIVIDER,
    MODEL_DEPENDENCY,
    MODEL_BOUND_COUNT,
};

// "front-end", "ports", "divider" or "dependency".
const char *model_bound_name(enum model_bound bound);

// One instruction of the critical chain.
struct model_link {
    uint32_t insn;  // its place in the path
    double latency; // from the link before it
    bool is_through_memory;
    bool is_false; // it waits for a register whose value it does not need
};

VEC_TYPE(model_chain, struct model_link);

struct model_estimate {
    double cycles; // NAN if the table is empty
    enum model_bound bound;
    double bounds[MODEL_BOUND_COUNT];
    double slots;
    double pressure[UNIT_COUNT]; // busy cycles an iteration
    enum cost_unit busiest;      // of those that are not dividers
    struct model_chain chain;    // the slowest cycle of dependencies, in the order run
    uint32_t chain_iterations;   // how many it takes to come round
    // Places in the path of instructions whose cost is unknown, calls among them. If there are
    // any, `cycles` is a lower bound.
    struct u32_vec unknown;
    bool is_noisy; // it rests on a noisy measurement
};

void model_estimate_init(struct model_estimate *estimate, const struct model_path *path,
                         const struct cost_table *costs);
void model_estimate_deinit(struct model_estimate *estimate);

// The largest of the other bounds: the cycles if the top one were lifted. `next` may be NULL.
double model_next_bound(const struct model_estimate *estimate, enum model_bound *next);
