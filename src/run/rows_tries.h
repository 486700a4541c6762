// The rows that `payoff try` adds to a run file. See rows.h.
#pragma once

#include "base/macros.h"

// A change that was made and timed. run/tries.h has its words. What is not known is NAN.
struct run_try {
    const char *remedy;
    const char *kind;
    const char *verdict;
    double speedup;
    double least_speedup;
    double most_speedup;
    uint32_t runs;
    const char *output;
    double difference;
    const char *assumes;
    const char *problem;
    const char *how;
    const char *same_code_as;
    bool is_best;
    bool is_best_portable;
    double baseline_seconds;
    uint32_t baseline_runs;
};

// A finding of this run that a profile of the try no longer had.
struct run_try_fix {
    uint32_t try;
    const char *cause;
    const char *function;
    const char *file;
    uint32_t line;
    double share;
};
