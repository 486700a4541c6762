// Describes a binary that is never run, as a run with code and loops but no costs. So whatever
// reads a run's code can read a binary's.
#pragma once

#include "run/run.h"

// The run holds each function that has a loop; or, if `function` names any, only those.
MUST_CHECK struct error *binary_run_create(const char *path, const char *function,
                                           struct run **result);
