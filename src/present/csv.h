// A table as CSV, after RFC 4180 but with plain line feeds. What is not known is an empty cell.
// Text that a spreadsheet would take for a formula begins with an apostrophe.
#pragma once

#include "analyze/table.h"

void table_write_csv(const struct table *table, FILE *stream);
