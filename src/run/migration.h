// Makes a run file of an older format read as one of the current format, without altering it.
// For use inside run/ alone.
//
// Formats differ only by added tables and added columns, so schema.c says all that is needed: a
// table that the file lacks reads as empty, and a column as NULL.
#pragma once

#include <sqlite3.h>

#include "base/error.h"

// Shadows the file's tables with temporary ones, which last as long as the connection. Fails if the
// file lacks something that its own format had.
MUST_CHECK struct error *migration_apply(sqlite3 *database, uint32_t format);
