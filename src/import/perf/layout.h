// The outer layout of perf.data, in its file and pipe forms.
#pragma once

#include "import/perf/header.h"

struct perf_layout {
    struct cursor records; // over the whole file, so that its offsets are the file's
    struct error *damage;  // if the file ends too soon, though `records` can be read; or NULL
};

// Fills in as much of the header as is outside the records. The caller owns `damage`.
MUST_CHECK struct error *perf_layout_read(struct cursor file, struct perf_header *header,
                                          struct perf_layout *layout);
