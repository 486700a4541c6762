// Sorts the files that are read as one run into kinds, by the metrics that they collected, so that
// a metric which a file lacks is never taken for 0.
#pragma once

#include "run/run.h"

// Kinds are bits of a mask.
#define MOST_RUN_KINDS 64

// A zeroed one has no kinds, and says that every file has every metric.
struct run_kinds {
    size_t count;
    struct u32_vec of_part;
    struct u64_vec holders; // by metric: the kinds that collected it. At 0, those that have samples
};

// Finds no kinds if all the files are alike. Deinitialise it even after an error.
MUST_CHECK struct error *run_kinds_init(struct run_kinds *kinds, const struct run *run);
void run_kinds_deinit(struct run_kinds *kinds);

bool run_part_has_metric(const struct run *run, const struct run_part *part, uint32_t metric);
