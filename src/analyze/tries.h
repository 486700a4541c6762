// What `payoff try` found, as it reports it and as a run file gives it back.
#pragma once

#include "run/run.h"
#include "run/tries.h"

// CPU seconds, from one profile of each.
struct function_change {
    const char *function;
    double before;
    double after;
};

// A finding that a try did away with.
struct try_fix {
    const char *cause;
    const char *function;
    const char *file;
    uint32_t line;
    double share;
};

// What is not known is NAN or NULL.
struct try_row {
    const char *remedy;
    const char *kind;
    enum try_verdict verdict;
    double speedup;
    double least_speedup;
    double most_speedup;
    uint32_t runs;
    enum try_output output;
    double difference;
    const char *assumes; // joined by TRY_ASSUMPTION_SEPARATOR
    const char *problem;
    const char *how;
    const char *same_code_as; // the remedy of another row, or "the baseline"
    bool is_best;
    bool is_best_portable;
    VEC(struct try_fix) fixes;

    // A run file does not keep these.
    const char *detail; // the first difference in the output
    const char *log;
    struct string_vec options; // of `payoff try`, that try it again
    bool is_profiled;
    VEC(struct function_change) functions;
};

// A zeroed one is empty. Strings are borrowed.
struct try_report {
    double baseline_seconds;
    double baseline_rate;
    uint32_t baseline_runs;
    VEC(struct try_row) rows;
};

// Fills an empty report, which stays empty if nothing was tried.
void try_report_load(const struct run *run, struct try_report *report);

// Adds the report to a run file that has no tries yet.
MUST_CHECK struct error *try_report_store(const struct try_report *report, const char *path);

void try_report_deinit(struct try_report *report);

// Each is NULL if there is none.
const struct try_row *try_report_best(const struct try_report *report);
const struct try_row *try_report_best_portable(const struct try_report *report);
