// The figures of `payoff stat`, for people and for scripts.
#pragma once

#include "analyze/query/counts.h"
#include "present/terminal.h"

// A table for the program and one for each region, with a column for each of the first threads.
void counts_write_text(const struct counts *counts, const struct terminal *terminal);

// Adds members to a JSON document.
void counts_write_json(const struct counts *counts, const struct run *run, FILE *stream);

// A row for each figure.
void counts_write_csv(const struct counts *counts, FILE *stream);
