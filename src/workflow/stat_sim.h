// The counts for `payoff stat --simulate`.
#pragma once

#include "count/readout.h"
#include "workflow/stat.h"

// Runs the program under the simulator, and sums its counts by thread and region. The simulator's
// own run file is made beside `neighbour`, and removed. Its warnings go to `writer`.
MUST_CHECK struct error *simulated_read(const struct counting_options *counting,
                                        const char *neighbour, struct readout *readout,
                                        struct run_writer *writer);
