// Finds the files that hold an image's debug information. None is used unless its build id, or
// failing that its checksum, shows that it comes from the same build.
#pragma once

#include "binary/image.h"

// Folders, separated by colons, that are laid out like /usr/lib/debug and searched before it.
#define DEBUG_PATH_VARIABLE "PAYOFF_DEBUG_PATH"

enum debug_search {
    SEARCH_DISK,
    SEARCH_DISK_AND_SERVERS, // those in DEBUGINFOD_URLS, if any; this can take minutes
};

// The separate debug file, or NULL. The caller destroys it. If `rejected` is not NULL, it may be
// set to why a file that had the right name was not used.
struct image *debug_file_find(const struct image *image, enum debug_search where,
                              struct error **rejected);

// The file into which dwz moved what `holder` shares with others. NULL if it refers to none.
MUST_CHECK struct error *debug_file_find_shared(const struct image *holder, struct image **result);
