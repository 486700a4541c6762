// Names the code behind a hot function that is mostly other functions, inlined.
#pragma once

#include "analyze/table.h"
#include "run/run.h"

// Adds a remark to the table for each of the costliest such functions. `costs` has each frame's own
// amount of a metric, and `whole` is the run's.
void inlined_parts_explain(const struct run *run, const int64_t *costs, int64_t whole,
                           struct table *table);
