// A comparison of two runs, for people and for scripts.
#pragma once

#include "analyze/diff/diff.h"
#include "present/terminal.h"

void diff_write_text(const struct diff *diff, const struct run *before, const struct run *after,
                     const struct strset *notes, const struct terminal *terminal);
void diff_write_json(const struct diff *diff, const struct run *before, const struct run *after,
                     const struct strset *notes, FILE *stream);
