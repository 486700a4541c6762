// Shows a file's packed tables to SQL queries. The file's own views do that too, but they are not
// trusted, are far slower, and cannot find a row by its id.
#pragma once

#include <sqlite3.h>

#include "base/error.h"

// Shadows those views with temporary tables, which last as long as the connection.
MUST_CHECK struct error *virtual_tables_add(sqlite3 *database);
