// Questions about strings.
#pragma once

#include "base/macros.h"

// NULL equals only NULL.
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

// Whether any of the shell patterns matches all of `text`. A `*` matches slashes too.
bool text_matches_any(const char *text, const char *const *patterns, size_t count);

// Cuts white space from both ends, in place, and gives the new start.
char *text_trim(char *text);

// "s" unless `count` is 1.
const char *text_plural(uint64_t count);
