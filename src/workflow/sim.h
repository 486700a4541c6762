// Runs a program under the simulator from start to end, and writes its run file.
#pragma once

#include "catalog/catalog.h"
#include "simulate/models/plan.h"

struct simulation_options {
    char *const *argv;
    const char *output; // NULL for the next free name
    bool is_scratch;    // payoff chose the output, so it is taken as it is
    bool follows;       // what the program leaves in the background, to its end
    const char *label;
    const char *region; // the name of a function or a marked region, or NULL
    struct models_plan plan;
    struct catalog_options catalog;
};

struct simulation_result {
    int exit_status;     // the program's; or 125, 126 or 127 if it did not run
    char *path;          // of the run file, for the caller to free; NULL if there is none
    struct u64_vec sums; // of each metric, by its id in the file; for the caller to free too
};

// There may be both a run file and an error, which then says what the file lacks.
MUST_CHECK struct error *simulation_run(const struct simulation_options *options,
                                        struct simulation_result *result);
