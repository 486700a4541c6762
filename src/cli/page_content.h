// What goes into a page. Most of it is the documents that other commands print under --json.
#pragma once

#include "cli/reading.h"

struct page_request {
    const struct string_vec *operands; // the RUN arguments, at most one if there is a baseline
    const char *baseline;              // may be NULL
    struct string_vec source_map;
    struct hiding hiding; // what the page's switch hides; if nothing, all that is not the user's
};

// Writes the whole page for `run`, which was loaded from the request's operands. A command that
// has nothing to say about the run leaves its reason in the page, and is no failure.
// Afterwards the run has had code hidden.
MUST_CHECK struct error *page_write(const struct page_request *request, struct run *run,
                                    const struct strset *notes, FILE *page);
