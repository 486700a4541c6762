// Compares two runs, row by row. A side that is several files counts as their mean.
//
// A sampled figure is noisy, so a change in one stands only if it is larger than both chance and
// the usual drift of a machine between runs could explain. A counted figure has no such allowance.
// Where the files of a side differ by more than sampling explains, that is taken as chance too.
#pragma once

#include "analyze/query/query.h"

#define DIFF_COLUMNS_PER_METRIC 3

struct change {
    double before;
    double after;
    double noise; // the largest difference that would not stand
};

struct metric_change {
    const char *metric;
    enum column_kind kind;
    struct change change;
};

struct diff {
    // The keys; NAME_before, NAME_after and NAME_change for each metric; then, for the main metric,
    // relative_change, noise and verdict. The largest changes that stand come first.
    struct table table;
    size_t key_count;
    VEC(struct change) changes; // in the main metric, by row
    VEC(struct metric_change) totals;
    size_t main;         // among the totals
    size_t changed_rows; // whose change stands
    bool has_rows_after;
};

// `query` has the run after; its limit is not used. Call align_runs() first.
MUST_CHECK struct error *diff_runs(const struct run *before, const struct query *query,
                                   struct diff *diff);
void diff_deinit(struct diff *diff);

// The position of the main metric's NAME_before.
static inline size_t diff_main_column(const struct diff *diff)
{
    return diff->key_count + diff->main * DIFF_COLUMNS_PER_METRIC;
}

// Adds the reasons why the two runs may differ though the program does not.
void diff_add_warnings(const struct run *before, const struct run *after, struct strset *notes);

// A figure of a change as a value: a count is whole, unless it is a mean.
struct value change_value(enum column_kind kind, double figure);

bool change_stands(struct change change);

// "grew", "shrank", "new", "gone", "same" or "within noise".
const char *change_verdict(struct change change);

// The change in the total of a metric, or an error that names the nearest.
MUST_CHECK struct error *diff_find_total(const struct diff *diff, const char *metric,
                                         const struct metric_change **total);
