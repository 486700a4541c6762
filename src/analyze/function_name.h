// Finds a run's function by a name that someone typed.
#pragma once

#include "run/run.h"

// The name in the run that `given` means: itself or, failing that, the one name that it is short
// for. It may lack its scopes and its template arguments, and it may have a list of parameters.
// A compiled function is preferred to an inlined one. An error lists the rivals, or the nearest.
MUST_CHECK struct error *function_name_resolve(const struct run *run, const char *given,
                                               const char **name);

// Whether the run has a function of exactly this name that is not merely inlined.
bool function_name_is_compiled(const struct run *run, const char *name);
