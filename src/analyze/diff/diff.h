// Compares two runs, row by row. A side that is several files counts as their mean: for each
// metric, the mean of those that collected it.
//
// A sampled figure is noisy, so a change in one stands only if it is larger than both chance and
// the usual drift of a machine between runs could explain. A counted figure has no such allowance.
// Where the files of a side differ by more than sampling explains, that is taken as chance too.
#pragma once

#include "analyze/query/query.h"

struct change {
    double before;
    double after;
    double noise; // the largest difference that would not stand
};

struct metric_change {
    const char *metric;
    enum column_kind kind;
    enum basis basis;
    struct change change;
    size_t runs_before; // that collected it, and that its mean is of
    size_t runs_after;
};

struct diff {
    // The keys; NAME_before, NAME_after and NAME_change for each metric; then, for the main metric,
    // relative_change, noise and verdict; then NAME_verdict for each. The rows are in the order
    // that diff_rank() gives for the main metric.
    struct table table;
    size_t key_count;
    VEC(struct change) changes; // by row, and then as in `totals`
    VEC(struct metric_change) totals;
    struct metric_change elapsed; // with no name, if it is unknown or a filter makes it moot
    size_t main;                  // among the totals
    size_t changed_rows;          // whose change in the main metric stands
    bool has_rows_after;
};

// `query` has the run after; its limit is not used. Call align_runs() first.
MUST_CHECK struct error *diff_runs(const struct run *before, const struct query *query,
                                   struct diff *diff);
void diff_deinit(struct diff *diff);

// A metric is a position among the totals.
static inline struct change diff_change(const struct diff *diff, size_t row, size_t metric)
{
    return diff->changes.items[row * diff->totals.count + metric];
}

// The metric with this name, or -1.
int diff_find_metric(const struct diff *diff, const char *name);

// The metric that adds callees to this one, or itself if there is none.
size_t diff_with_callees(const struct diff *diff, size_t metric);

// Lists the rows whose change in a metric stands, the largest first; then those where it stands
// only with their callees; then those that changed in any other; then the rest, by cost.
void diff_rank(const struct diff *diff, size_t metric, struct u32_vec *rows);

// Adds the reasons why the two runs may differ though the program does not.
void diff_add_warnings(const struct run *before, const struct run *after, struct strset *notes);

// A figure of a change as a value: a count is whole, unless it is a mean.
struct value change_value(enum column_kind kind, double figure);

bool change_stands(struct change change);

// "grew", "shrank", "new", "gone", "same" or "within noise".
const char *change_verdict(struct change change);

// The change in the total of a metric or in `elapsed`, or an error that names the nearest.
MUST_CHECK struct error *diff_find_total(const struct diff *diff, const char *metric,
                                         const struct metric_change **total);
