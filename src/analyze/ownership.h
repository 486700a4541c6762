// Which frames are the user's own, so that advice points at code that they can change.
//
// A frame is theirs if its source is. Without lines, it is theirs unless it is a language
// runtime's. Programs and libraries that came with the system count only in a run that has
// nothing else: so `make test` is not advised on its compiler, but `xz` is advised on.
#pragma once

#include "run/run.h"

// For each stack by id, the innermost of it and its callers that is the user's, or 0.
// The caller frees the array.
uint32_t *find_own_stacks(const struct run *run);
