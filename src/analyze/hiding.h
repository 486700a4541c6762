// Takes code out of a run's stacks, so that what it cost is charged to its callers.
#pragma once

#include "run/run.h"

struct hiding {
    struct string_vec globs; // each for the names of functions, files and modules
    bool keeps_only_own;
};

void hiding_deinit(struct hiding *hiding);

// Rewrites the run's frames and stacks. A cost with no caller left goes to RUN_HIDDEN. Only what
// groups costs should read the run afterwards: a frame no longer describes its instruction.
void hiding_apply(const struct hiding *hiding, struct run *run, struct strset *notes);
