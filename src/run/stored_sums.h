// The tables in which a file has its folded run (see fold.h). For use inside run/ alone.
//
// Only a long run has them. They say nothing that the other tables do not, and are dropped before
// those change.
#pragma once

#include "run/fold.h"
#include "run/schema.h"

// The plain table that stands for RUN_STACKS, RUN_CONTEXTS or RUN_TOTALS.
struct schema_table folded_table(enum run_table table);

// Of struct run_function_total.
extern const struct schema_table function_total_table;

// Of struct unfolded_context, for each context. Its second field is the stack.
extern const struct schema_table unfolded_context_table;

// The first half of unfolding_init(), which needs no sums.
MUST_CHECK struct error *unfolding_read_stacks(struct unfolding *unfolding, sqlite3 *database);

bool sums_are_in(sqlite3 *database);

// Adds them to the file at `path`, which `database` has open and committed, unless folding would
// save little. A failure leaves the file as it was.
MUST_CHECK struct error *sums_store(sqlite3 *database, const char *path);

MUST_CHECK struct error *sums_drop(sqlite3 *database);
