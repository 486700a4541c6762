// The figures in a query's rows: the run's metrics, self and inclusive, and those derived from
// them.
#pragma once

#include "analyze/query/tally.h"

struct measure {
    struct column column;
    size_t slot;      // in a row of sums; SIZE_MAX for the sum of all metrics
    size_t base_slot; // if not 0, the figure is known only where this sum is not 0
    bool is_inclusive;
    bool needs_events; // it rests on sampled events, other than the timer
    bool needs_simulation;
    uint64_t whole_kinds; // of file, that have all the metrics behind it
    uint64_t some_kinds;  // that have any

    // A derived metric has these.
    const struct formula *formula;
    struct expression expression;
    bool is_compiling;
    bool is_unknown; // the run lacks what it needs
};

struct measures {
    VEC(struct measure) all;
    struct string_vec names; // of all, in their order
    struct u32_vec shown;
    size_t main;       // the one that ranks rows
    size_t width;      // of a row of sums, without its counts by kind
    size_t kinds_slot; // where a row of sums counts its costs by kind of file
    const struct run_kinds *kinds;
    size_t window_slot; // of the instructions that were simulated in windows, or 0
    bool has_readings;  // of payoff stat
    struct strset strings;
};

struct measure_options {
    const char *list; // the metrics to show; NULL for the run's own, * for every one of those
    const char *sort; // the main one, shown too; NULL for the run's first
    bool has_inclusive;
    bool has_count; // rows are split by event, so that one column can hold every event's amount
};

// The tally must count kinds, and outlast them. Deinitialise them even after an error.
MUST_CHECK struct error *measures_init(struct measures *measures, const struct tally *tally,
                                       const struct settings *settings,
                                       const struct measure_options *options);
void measures_deinit(struct measures *measures);

// Adds the shown columns. The sums are those of all that the table covers.
MUST_CHECK struct error *measures_add_columns(struct measures *measures, const int64_t *self,
                                              const int64_t *inclusive, struct table *table);

// Fills those columns from a row's self and inclusive sums.
MUST_CHECK struct error *measures_fill(struct measures *measures, const int64_t *self,
                                       const int64_t *inclusive, struct value *row);

// The main one of those figures.
MUST_CHECK struct error *measures_fill_main(struct measures *measures, const int64_t *self,
                                            const int64_t *inclusive, struct value *value);

// How many files have all that the shown column at `position` needs.
uint32_t measures_count_holders(const struct measures *measures, size_t position);

// Whether every figure that people see in such a row would be a plain 0.
bool measures_are_zero(const struct measures *measures, const int64_t *self,
                       const int64_t *inclusive);

// The slot in a row of sums that trees and listings are ranked by.
size_t measures_main_slot(const struct measures *measures);
