// Findings: what to change in the user's code, ranked by the time that it would save.
#pragma once

#include "run/run.h"

// One of the places that a finding is about.
struct finding_place {
    const char *cause; // there; it differs from the finding's only in one of `build`
    const char *function;
    const char *file; // NULL without line information
    uint32_t line;
    double share; // of the run's CPU time
};

// A step of a fix, with the gain so far; or another fix for the same time, with its own gain.
struct finding_option {
    const char *cause;
    const char *advice;
    enum basis basis;
    double speedup;
};

VEC_TYPE(finding_options, struct finding_option);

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

    double share;          // of the run's CPU time
    bool is_wait_for_work; // threads wait for others to compute, and so gain if those do

    // Of the whole program. Without a basis, it has not been estimated.
    enum basis basis;
    double speedup;
    double least_speedup;
    double most_speedup;

    struct string_vec evidence; // whole sentences
    const char *advice;         // holds every step

    VEC(struct finding_place) places; // the finding's own first, and then the costliest
    struct finding_place fix_at;      // where to edit, if that is elsewhere; or else no function
    struct finding_options steps;     // empty if the fix is one step
    struct finding_options alternatives;
};

void finding_deinit(struct finding *finding);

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

// Adds a sentence to a finding's evidence.
void advice_explain(struct advice *advice, struct finding *finding, const char *format, ...)
    PRINTF_LIKE(3);

struct loop_study;

// Gives the first `count` loops of a study their hints, from the same remedies, and their
// share of waiting for memory, from the same diagnosis. It needs its costs.
void advice_add_hints(struct loop_study *study, size_t count);
