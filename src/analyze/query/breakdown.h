// A run's costs, added up so finely that whoever has them can group and filter by summing alone.
//
// A slice is the costs of one thread, on one CPU, in one state, within one bucket of time. A cell
// is the costs of one stack in one slice. The keys are the built-in ones, whatever the settings.
// Buckets go by the key `t`, but the ranks of a job are lined up by their clocks, as in a timeline.
#pragma once

#include "analyze/query/stack_order.h"
#include "analyze/query/tally.h"

struct breakdown {
    struct settings settings;
    struct tally slices;       // its outer tuples; the last key is the bucket's number
    struct stack_order stacks; // whose numbers the cells of `slices` hold
    struct u32_vec order;      // those cells, by slice and then by stack
    int64_t bucket_microseconds;
    int64_t bucket_count; // 0 if no cost has a time
};

// Borrows the run. Deinitialise the breakdown even after an error.
MUST_CHECK struct error *breakdown_init(struct breakdown *breakdown, const struct run *run);
void breakdown_deinit(struct breakdown *breakdown);
