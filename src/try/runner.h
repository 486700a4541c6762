// Runs the program, or a candidate in its place, always from the same state of one shadow.
// So all have the same folder, arguments and paths, and nothing that they write is the user's.
#pragma once

#include "try/figure.h"
#include "try/outputs.h"
#include "try/variant.h"

struct runner_options {
    char *const *program; // ends with NULL
    const char *input;    // a file, or NULL
    const char *check;    // a shell command, or NULL
    const struct figure_reader *figure;
};

struct runner {
    struct project *project;
    struct runner_options options;
    const char *input;
    struct shadow shadow;
    struct string_vec installed; // patched files that are not as their originals
    unsigned runs;
};

struct run_request {
    struct variant *variant; // NULL for the files as the user has them
    remedy_set remedies;
    double timeout;
    bool is_watched; // note what it reads, and make sure that it loads the variant; a little slower
    const struct string_vec *wrapper; // the command that is to run it; then nothing is checked
    const char *wrapper_folder;       // outside scratch, where the wrapper may write
};

struct run_result {
    struct outcome outcome;
    double cost;         // its seconds, or what it printed of them
    const char *problem; // why the run does not count
    const char *log;
    const char *check_failure; // what the check said, if it failed
    struct output_set outputs;
    const char *folder; // which holds the outputs
};

MUST_CHECK struct error *runner_init(struct runner *runner, struct project *project,
                                     const struct runner_options *options);

// For one that is zeroed too.
void runner_deinit(struct runner *runner);

// A watched run with no variant fills the project's `run_reads`.
MUST_CHECK struct error *runner_run(struct runner *runner, const struct run_request *request,
                                    struct run_result *result);

// Removes the outputs, unless `folder` has been set to NULL.
void run_result_deinit(struct run_result *result);
