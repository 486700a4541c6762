// A metric's formula may have alternatives: "A ?? B" is A if all that A needs is there, else B.
// `null` stands for a figure that is not known.
#pragma once

#include "analyze/query/expression.h"
#include "analyze/query/settings.h"

// Whether the figure with this position among the names is known at all.
typedef struct error *formula_input_check(void *context, uint32_t position, bool *is_known);

// Compiles the first alternative whose inputs are all among `names` and known, or else the last.
// The formula's text is borrowed from `strings`. Deinitialise the expression even after an error.
MUST_CHECK struct error *formula_compile(const struct formula *formula,
                                         const struct string_vec *names, struct strset *strings,
                                         formula_input_check *check, void *context,
                                         struct expression *expression);
