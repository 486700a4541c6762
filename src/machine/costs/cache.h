// The costs that have been measured on this processor, kept on disk. Private to this folder.
#pragma once

#include "machine/costs/table.h"

#define COST_CACHE_NAME "instructions-3"

// Fills an empty table, which stays empty if the cache is absent or damaged.
void cost_cache_load(struct cost_table *table);

// Leaves out whatever is noisy. A failure only costs time later, and is not reported.
void cost_cache_save(const struct cost_table *table);
