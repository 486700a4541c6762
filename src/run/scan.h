// Reads the costs in one of a run's files, with the run's ids. For use inside run/ alone.
#pragma once

#include "run/run.h"
#include "run/table_reader.h"

// Opens the file again. Fails if another recording has taken its place.
MUST_CHECK struct error *part_open(const struct run_part *part, sqlite3 **database);

// These check each cost, and add it to `cost_sum`, which they keep from overflowing.
// A sample's amount is filled in. Without `has_details`, it has only what sample_cost() needs.
MUST_CHECK struct error *part_read_samples(const struct run_part *part, sqlite3 *database,
                                           bool has_details, int64_t *cost_sum, rows_visitor *visit,
                                           void *context);
MUST_CHECK struct error *part_read_totals(const struct run_part *part, sqlite3 *database,
                                          int64_t *cost_sum, rows_visitor *visit, void *context);

// Appends the file's totals to the run's. A packed file has them in pieces, which this adds up.
MUST_CHECK struct error *part_load_totals(struct run *run, const struct run_part *part,
                                          sqlite3 *database, int64_t *cost_sum);

static inline struct run_total sample_cost(const struct run_sample *sample)
{
    return (struct run_total){ sample->context, sample->metric, !sample->is_from_clock,
                               sample->amount };
}
