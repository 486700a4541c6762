// Samples a program, a running process or the system into a run file, from choosing a sampler to
// the last commit.
#pragma once

#include "catalog/catalog.h"
#include "control/watch.h"
#include "workflow/post_run.h"

struct event_plan;

struct session_options {
    struct watch_options watch;
    const char *output;              // NULL for PROGRAM.N.payoff
    const char *label;               // may be NULL
    const char *sampler;             // NULL for perf, or ptrace where that is refused
    unsigned rate;                   // 0 for the sampler's default
    const struct event_plan *events; // may be NULL; they need the perf sampler
    bool omits_timer;                // then there must be events
    bool omits_heap;
    bool takes_snapshots;
    bool allows_long_pause; // for one of those
    struct catalog_options catalog;
    struct post_run_options post_run;
    void (*on_start)(const struct watch_options *watch); // may be NULL
};

struct session_result {
    int exit_status; // for payoff to end with; set after an error too
    char *path;      // of the run file, if there is one, for the caller to free
};

// An error before the program starts means that it never does. One after that leaves it to run to
// its end, and leaves what was committed in the run file.
MUST_CHECK struct error *session_record(const struct session_options *options,
                                        struct session_result *result);
