// Findings: what to change in the user's code, ranked by the time that it would save.
#pragma once

#include "run/run.h"

// Strings live as long as the advice and its run.
struct finding {
    const char *cause;

    // The innermost place in the user's own code where the time is lost.
    const char *process;
    const char *module;
    const char *function;
    const char *file; // NULL without line information
    uint32_t line;
    const char *source;    // may be NULL
    uint64_t loop_address; // 0 unless it is about a loop

    double share; // of the run's CPU time
    bool is_of_loop;
    bool is_wait_for_work; // threads wait for others to compute, and so gain if those do
    bool is_minor;         // too small to be reported but together with its kin

    // Of the whole program. Without a basis, it has not been estimated.
    enum basis basis;
    double speedup;
    double least_speedup;
    double most_speedup;

    struct string_vec evidence; // whole sentences
    const char *advice;
};

// A zeroed one is empty.
struct advice {
    VEC(struct finding) findings;
    double speedup; // from all the fixes that have an estimate; at most 1 if none has
    bool is_bound;  // some of that is only a bound
    struct arena arena;
};

// Remarks that offer no fix go to `notes`.
void advice_make(const struct run *run, struct advice *advice, struct strset *notes);
void advice_deinit(struct advice *advice);
