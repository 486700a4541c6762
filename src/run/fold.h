// A long run has millions of stacks, and most reports need far less. So its file also stores it
// folded: each stack is cut to its root and its innermost frame, contexts that are then equal are
// one, and what each function costs with its callees is summed beforehand.
//
// A folded run gives the right answer to any question about the innermost frame or the root. For
// its callers and its samples, unfold it; run_scan_samples() and run_drop_frames() are not for it.
#pragma once

#include "run/run.h"

// Loads the run folded if the file has it so, and else whole.
MUST_CHECK struct error *run_load_folded(const char *path, struct run **result);

// A context of the file: its whole stack, and the folded context that it is a part of.
struct unfolded_context {
    uint32_t stack;
    uint32_t context;
};

// Eight bytes for each stack and context of the file. Its costs stay there.
struct unfolding {
    const struct run *run;
    VEC(struct run_stack) stacks;
    VEC(struct unfolded_context) contexts;
};

// Borrows the run. Without `has_stacks` there are none, and no cost has one.
// Deinitialise the unfolding even after an error.
MUST_CHECK struct error *unfolding_init(struct unfolding *unfolding, const struct run *run,
                                        bool has_stacks);
void unfolding_deinit(struct unfolding *unfolding);

struct unfolded_cost {
    struct run_total cost;           // of a folded context
    uint32_t stack;                  // in the unfolding
    const struct run_sample *sample; // NULL if it has none
};

// Visits every cost, some at a time, and stops at an error. Without `has_details`, a sample has
// only what its cost has.
typedef struct error *unfolded_visitor(void *context, const struct unfolded_cost *costs,
                                       size_t count);
MUST_CHECK struct error *unfolding_scan(const struct unfolding *unfolding, bool has_details,
                                        unfolded_visitor *visit, void *context);

// Brings all the rows of these stacks into the cache, and leaves the ids 0. Walking them together
// takes little longer than walking one, since each step waits for memory.
void stacks_prefetch(const struct run_stack *stacks, uint32_t *ids, size_t count);
