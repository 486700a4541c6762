// How much the files of one side of a comparison differ among themselves.
#pragma once

#include "analyze/query/query.h"

// Stands for the totals, in place of a row.
#define SCATTER_TOTAL SIZE_MAX

// A zeroed one is that of a single file.
struct scatter {
    double *squares; // summed over the files, for each cell of the table and then each total
    size_t width;
    size_t row_count;
};

// How many times the program was run: the ranks of a job are one time, and add up.
size_t count_repeats(const struct run *run);

// `sums` is what the query gives for all its files together. Only its strings are added to.
MUST_CHECK struct error *scatter_init(struct scatter *scatter, const struct query *query,
                                      struct table *sums);
void scatter_deinit(struct scatter *scatter);

// The sum over `files` of the squared distance of each one's figure from their `mean`.
double scatter_of(const struct scatter *scatter, size_t row, size_t column, double mean,
                  double files);
