// What the reading commands say of a run that is loaded already, in the output's format and on its
// stream. The page is made of these, so it and the terminal cannot disagree.
//
// `limit` is on the rows, and 0 is none. Each adds its warnings to the output's notes.
#pragma once

#include "cli/reading.h"

typedef struct error *run_document(const struct run *run, unsigned limit, struct output *output);

MUST_CHECK run_document advise_document;
MUST_CHECK run_document data_document;
MUST_CHECK run_document loops_document; // with the pipelines
MUST_CHECK run_document report_document;
MUST_CHECK run_document roofline_document;
MUST_CHECK run_document threads_document;
MUST_CHECK run_document why_document;

// The query has the run after, the keys and the limit. `before` has been aligned with it.
MUST_CHECK struct error *diff_document(const struct run *before, const struct query *after,
                                       struct output *output);
