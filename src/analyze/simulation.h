// The totals of a simulated run, in the manner of Cachegrind's summary.
#pragma once

#include "run/run.h"

// The sum of one metric, or of two such as reads and writes.
struct simulation_line {
    const char *label;
    int64_t count;
    double rate;               // of the references or other events that it is a part of, or NAN
    const char *part_names[2]; // NULL if it is of one metric
    int64_t parts[2];
    bool starts_group;
};

VEC_TYPE(simulation_lines, struct simulation_line);

// Adds a line for each thing that the run's models counted.
// `totals` has each metric's sum, by id, so that the run's large tables need not be loaded.
void simulation_summarize(const struct run *run, const uint64_t *totals,
                          struct simulation_lines *lines);

// Whether a metric is there only for others to be worked out from, and means little by itself.
bool simulation_is_ingredient(const char *metric);
