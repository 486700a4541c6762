// Finds the valid names that are nearest to a mistyped one.
#pragma once

#include "base/error.h"
#include "base/vec.h"

// Adds to `error` the few `names` that are nearest to `given`, and returns it.
MUST_CHECK struct error *error_suggest(struct error *error, const char *given,
                                       const struct string_vec *names);

// How many letters must be added, dropped, changed or swapped to make one the other, ignoring case.
size_t edit_distance(const char *a, const char *b);
