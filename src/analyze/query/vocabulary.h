// The names that a query can use.
#pragma once

#include "analyze/query/settings.h"
#include "analyze/table.h"

// Fills an empty table with the kind, name and meaning of each key, metric and view.
void vocabulary_list(const struct settings *settings, struct table *table);
