// Finds the smallest set of remedies that gains the most, within the budget.
#pragma once

#include "try/race.h"

// Each is NULL unless it is faster. They may be the same.
struct winners {
    struct candidate *best;
    struct candidate *portable; // it assumes nothing, and its output is the same
};

// Tries the project's remedies in their order, combines those that gain, takes away the parts that
// make no difference, and times the result afresh. Leaves `spare_seconds` of the budget.
MUST_CHECK struct error *search_remedies(struct race *race, double spare_seconds,
                                         struct winners *winners);

// Tries each remedy with its usual partners alone, or all as one. The user's own are run until
// their verdicts are clear.
MUST_CHECK struct error *search_each(struct race *race, bool is_together, double spare_seconds,
                                     struct winners *winners);

// Among all that have been timed so far.
struct winners search_leaders(const struct race *race);
