// Where the cycles go, for people and for scripts.
#pragma once

#include <jansson.h>

#include "analyze/table.h"
#include "analyze/why/why.h"
#include "base/strbuf.h"
#include "present/terminal.h"

// "memory 61%, core 33%": the parts that are worth a mention, largest first.
void why_describe_parts(const double parts[WHY_PART_COUNT], struct strbuf *text);

// The program's split in one line, and then what could not be measured.
void why_write_summary(const struct why *why, const struct terminal *terminal);

// A table of the first `limit` of `functions`, or with 0 all, and then the places in the hot ones.
void why_write_functions(const struct why *why, const struct why_choice *functions, size_t limit,
                         const struct terminal *terminal);

// One function's split, its core, and the places at which it loses time.
void why_write_code(const struct run *run, const struct why_code *code,
                    const struct terminal *terminal);

json_t *json_of_why(const struct why *why, const struct why_choice *functions, size_t limit);
json_t *json_of_why_code(const struct run *run, const struct why_code *code);

// Fills an empty table, for CSV, with a row for each function.
void why_tabulate(const struct why *why, const struct why_choice *functions, size_t limit,
                  struct table *table);
