// A private folder under $TMPDIR, for files that last no longer than it does.
#pragma once

#include "base/error.h"

struct temporary_folder {
    char *path;
};

MUST_CHECK struct error *temporary_folder_init(struct temporary_folder *folder);

// Removes it with all that is in it. It may be zeroed.
void temporary_folder_deinit(struct temporary_folder *folder);
