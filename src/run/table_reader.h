// Reads the rows of one table, plain or packed. For use inside run/ alone.
#pragma once

#include "run/schema.h"

#define ALL_ROWS INT64_MAX

// Is given the table's structs, some at a time, and may change them.
typedef struct error *rows_visitor(void *context, void *rows, size_t count);

// Visits the first `limit` rows in order, checked as by schema_read_row(), and stops at an error.
// Fails if an id is missing. A packed `total` holds only the costs that have no sample.
MUST_CHECK struct error *table_read(sqlite3 *database, const struct schema_table *table,
                                    int64_t limit, struct strset *strings, rows_visitor *visit,
                                    void *context);

// How many rows the last one says that there are. Not for a plain table with a key of its own.
MUST_CHECK struct error *table_count_rows(sqlite3 *database, const struct schema_table *table,
                                          int64_t *count);
