// The user's own SQL, which may read and do nothing else.
#pragma once

#include <sqlite3.h>

#include "analyze/table.h"
#include "base/error.h"

#if SQLITE_VERSION_NUMBER < 3038000 // as in Ubuntu 22.04: errors then point at no place
#define sqlite3_error_offset(database) (-1)
#endif

// Runs one query on each run file. With several, a first column says which file a row is from.
MUST_CHECK struct error *sql_query(const struct string_vec *paths, const char *query,
                                   struct table *table);

// From now on, statements on this connection can only read, and within a limit on memory.
MUST_CHECK struct error *sql_confine(sqlite3 *database);

// Adds `text` to the error, with a mark under the byte at `offset` unless that is negative.
MUST_CHECK struct error *sql_point_at(struct error *error, const char *text, int offset);

// Text is interned in `strings`, and a blob becomes hexadecimal text.
struct value sql_column_value(sqlite3_stmt *statement, int column, struct strset *strings);
