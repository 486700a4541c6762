// Findings in the forms that tools take from compilers and linters. Each writes the first `limit`,
// or with 0 all. A file in the current folder is named from there, as a compiler would name it.
#pragma once

#include "analyze/advice/advice.h"
#include "base/strbuf.h"

// "FILE:LINE: warning: ..." for each finding, and notes in the same form.
void diagnostics_write_gcc(const struct advice *advice, size_t limit, FILE *stream);

// One SARIF 2.1.0 log.
void diagnostics_write_sarif(const struct advice *advice, size_t limit, const struct strset *notes,
                             FILE *stream);

// What the two share.

// Appends the cause, the share, the gain and the fix.
void diagnostic_summarize(const struct finding *finding, struct strbuf *text);

// Calls `visit` for the finding's other places, and for where to edit.
typedef void related_visitor(void *context, const struct finding_place *place, const char *text);
void diagnostic_visit_related(const struct finding *finding, related_visitor *visit, void *context);

// The end of `path` if it is in the current folder, or else all of it.
const char *diagnostic_path(const char *path);
