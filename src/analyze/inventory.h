// The runs in a folder, one row each.
#pragma once

#include "analyze/table.h"
#include "base/error.h"

// Fills an empty table, oldest run first. A file that cannot be read gets a note, and no row.
void inventory_list(const struct string_vec *paths, struct table *table, struct strset *notes);
