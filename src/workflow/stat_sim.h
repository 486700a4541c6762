// The counts for `payoff stat --simulate`.
#pragma once

#include "count/readout.h"
#include "simulate/models/plan.h"

// Runs the program under the simulator, and sums its counts by thread and region. The simulator's
// own run file is made beside `neighbour`, and removed. Its warnings go to `writer`.
MUST_CHECK struct error *simulated_read(char *const *argv, const struct models_plan *models,
                                        const char *neighbour, struct readout *readout,
                                        struct run_writer *writer);
