// Turns another tool's profile into a run file. The format is told from the contents.
//
// A file that is damaged part of the way gives a run of what came before, with a note that names
// the place. If nothing can be kept, that is an error, and whatever was at the output stays.
#pragma once

#include "catalog/catalog.h"

struct import_options {
    const char *input;  // a file, a folder from `perf record --threads`, or "-"
    const char *output; // NULL for the next free name
    const char *label;
    struct string_vec binaries; // profiled files that are no longer where the profile says
    struct catalog_options catalog;
};

// Gives the path of the run file, which the caller frees.
MUST_CHECK struct error *import_profile(const struct import_options *options, char **path);
