// A comparison of two runs, for people and for scripts.
#pragma once

#include "analyze/diff/diff.h"
#include "present/terminal.h"

// Shows the main metric alone, in `limit` rows, or with 0 in all that have any of it.
void diff_write_text(const struct diff *diff, const struct run *before, const struct run *after,
                     size_t limit, const struct strset *notes, const struct terminal *terminal);
void diff_write_json(const struct diff *diff, const struct run *before, const struct run *after,
                     const struct strset *notes, FILE *stream);
