// The inclusive costs that a folded run has stored, which spare a report its stacks.
#pragma once

#include "analyze/query/tally.h"

// Whether the tally's rows are just the functions that they are stored for. If so, fills
// `inclusive` by inner tuple, and appends the tuples that have a cost to `charged`.
bool function_totals_fill(const struct tally *tally, struct sums *inclusive,
                          struct u32_vec *charged);
