// Finds the smallest set of remedies that gains the most, within the budget.
#pragma once

#include "try/winners.h"

// Tries the project's remedies by their promise, combines those that gain, takes away the parts
// that make no difference, and times the result afresh. Leaves `spare_seconds` of the budget.
MUST_CHECK struct error *search_remedies(struct race *race, double spare_seconds,
                                         struct winners *winners);

// Tries every remedy with its usual partners, and combines none.
MUST_CHECK struct error *search_all(struct race *race, struct winners *winners);

// Runs the user's own remedies, each alone or all as one, until their verdicts are clear.
MUST_CHECK struct error *search_given(struct race *race, bool is_together, double spare_seconds,
                                      struct winners *winners);
