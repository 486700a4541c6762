// Findings, for people and for scripts.
#pragma once

#include <jansson.h>

#include "analyze/advice/advice.h"
#include "analyze/table.h"
#include "base/strbuf.h"
#include "present/terminal.h"

// Writes the first `limit`, or with 0 all. `names_processes` is for a run with several.
void findings_write_text(const struct advice *advice, size_t limit, bool names_processes,
                         const struct terminal *terminal);

// Appends a clause such as "the program would be about 2.4x as fast (measured)".
void findings_describe_gain(enum basis basis, double speedup, struct strbuf *text);

json_t *json_of_findings(const struct advice *advice, size_t limit);

// Fills an empty table, for CSV.
void findings_tabulate(const struct advice *advice, size_t limit, struct table *table);
