// Writes a counted run as costs too, so that `payoff report` and `payoff diff` can read it.
//
// With regions, it has their figures, each for the innermost region alone. Without, it has each
// thread's. A metric that is unknown anywhere is left out, because a cost cannot be unknown.
#pragma once

#include "count/regions.h"

// `threads` has the run file's id for each of the readout's threads, in order.
void counted_costs_write(const struct counted_regions *regions, const struct readout *readout,
                         const struct u32_vec *threads, struct run_writer *writer);
