// Opens run files as SQLite databases. A file may come from anywhere, so nothing in it is trusted.
#pragma once

#include <sqlite3.h>

#include "base/error.h"

DEFINE_AUTO_PTR(sqlite3, sqlite3_close)
DEFINE_AUTO_PTR(sqlite3_stmt, sqlite3_finalize)

// Whether the file begins as a run file of any format does.
bool database_is_run_file(const char *path);

// Opens a run file, without altering it, and holds it as it is now even if it is still being
// recorded. A foreign, truncated or newer file gets an error that says so. An older one reads as
// current.
MUST_CHECK struct error *database_open_run(const char *path, sqlite3 **result);

// Where SQLite keeps what it needs to undo a commit to this file. The caller frees it.
char *database_journal_path(const char *path);

// Opens any database, taking `path` as a file name whatever it looks like.
MUST_CHECK struct error *database_open(const char *path, int flags, sqlite3 **result);

// What last went wrong, in SQLite's words and the system's.
MUST_CHECK struct error *database_error(sqlite3 *database);

bool database_has_table(sqlite3 *database, const char *name);

MUST_CHECK struct error *database_execute(sqlite3 *database, const char *sql);
MUST_CHECK struct error *database_prepare(sqlite3 *database, const char *sql,
                                          sqlite3_stmt **result);

// Calls `visit` with the `columns` of each row of `source`, in the order stored, until it gives an
// error. This is faster than stepping through a statement.
typedef struct error *database_visitor(void *context, sqlite3_value **columns);
MUST_CHECK struct error *database_scan(sqlite3 *database, const char *columns, const char *source,
                                       database_visitor *visit, void *context);

// Words `cause` as damage to the run file at `path`. NULL stays NULL.
MUST_CHECK struct error *database_damaged(struct error *cause, const char *path);
