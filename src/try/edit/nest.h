// The `for` and `do` loops of a source file.
#pragma once

#include "try/edit/source.h"

struct source_loop {
    struct stretch whole;
    struct stretch header; // "for (...)" or "do i = 1, n"
    struct stretch body;   // without its braces
    const char *variable;  // NULL unless it plainly counts up or down
};

// Whether one for OpenMP or GCC stands before it.
bool loop_has_pragma(const struct source *source, const struct source_loop *loop);

// Returns false unless a loop begins at `at`.
bool source_read_loop(const struct source *source, size_t at, struct source_loop *loop);

// The innermost loop on a line, and the one around that. What there is none of is left zeroed.
void source_find_nest(const struct source *source, uint32_t line, struct source_loop *inner,
                      struct source_loop *outer);
