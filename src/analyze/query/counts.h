// What `payoff stat` shows: a run's readings and the metrics derived from them, for the program,
// each thread, each region, and each thread in each region.
#pragma once

#include "analyze/query/settings.h"
#include "run/run.h"

// Over the repeats. A metric is derived in each repeat, and then averaged.
struct count_figure {
    double mean;      // NAN if it is not known
    double deviation; // standard; NAN with only one value
    double share;     // the least part of its time for which an event behind it had a counter
    bool is_present;  // otherwise it was never meant to be counted there
};

struct count_metric {
    const char *name;
    enum basis basis; // none if it is known nowhere
    bool is_seconds;
};

struct count_scope {
    const char *region;           // NULL for all of the run
    uint32_t thread;              // 0 for all threads
    struct count_figure *figures; // one for each metric
};

struct counts {
    VEC(struct count_metric) metrics;
    VEC(struct count_scope) scopes; // by region; in each, all threads first and then each thread
    uint32_t repeats;
    struct arena arena;
};

// `wanted` names metrics to show after the measured readings. Deinitialise even after an error.
MUST_CHECK struct error *counts_init(struct counts *counts, const struct run *run,
                                     const struct settings *settings,
                                     const struct string_vec *wanted, struct strset *notes);
void counts_deinit(struct counts *counts);
