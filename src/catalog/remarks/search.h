// Finds optimisation records. A compiler leaves one beside the object file, and nothing in the
// binary says where that was, so the folders near the binary and its sources are searched.
#pragma once

#include "base/strset.h"

struct record_file {
    const char *path;
    int64_t modified; // nanoseconds since 1970
};

// A zeroed search is empty and ready to use.
struct record_search {
    VEC(struct record_file) files;
    struct strset folders; // in the order searched
};

void record_search_deinit(struct record_search *search);

// Searches `folders` and what is below them, the nearest first, and gives up after a few thousand
// entries or a tenth of a second. Leaves the files with the newest first.
void record_search_run(struct record_search *search, const struct string_vec *folders);
