// What goes into a page. Most of it is the documents that other commands print under --json.
#pragma once

#include "cli/reading.h"

struct page_request {
    const struct string_vec *operands; // the RUN arguments, at most one if there is a baseline
    const char *baseline;              // may be NULL
    struct string_vec source_map;
};

// Writes the whole page for `run`, which was loaded from the request's operands. A command that
// has nothing to say about the run leaves its reason in the page, and is no failure.
MUST_CHECK struct error *page_write(const struct page_request *request, const struct run *run,
                                    const struct strset *notes, FILE *page);
