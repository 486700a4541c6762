// Which compiled functions a user means by a name.
#pragma once

#include "analyze/annotate/cost_index.h"

// Those with the name or, if there is none, those that have it inlined; costliest first, by `slot`
// of the tally's sums. With no name, the costliest of all. The tally must keep stacks.
MUST_CHECK struct error *choose_functions(struct tally *tally, size_t slot, const char *name,
                                          struct u32_vec *functions);

// Up to `count` of those that have stored code or the user's source, by their own cost and a tenth
// of their callees'.
void choose_costliest_functions(struct cost_index *index, size_t slot, size_t count,
                                struct u32_vec *functions);
