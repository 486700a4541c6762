// A copy of a run file and its journal as they were at one instant, in a temporary folder.
// SQLite can undo a half-made commit there, whoever may write to the original and whether or not
// its recorder is still at work. For use inside run/ alone.
#pragma once

#include "base/error.h"

struct private_copy {
    char *folder;
    char *path;
};

// Deinitialise the copy even after an error.
MUST_CHECK struct error *private_copy_init(struct private_copy *copy, const char *original);

// Removes the files. Whoever has the copy open can go on reading it.
void private_copy_deinit(struct private_copy *copy);
