// Finds a run's function by a name that someone typed.
#pragma once

#include "run/run.h"

// The name in the run that `given` means: itself or, failing that, the one name that it is short
// for. It may lack its scopes and its template arguments, and it may have a list of parameters.
// It is a full name if `given` picks one of several namesakes, and an alias gives its function's.
// A compiled function is preferred to an inlined one. An error lists the rivals, or the nearest.
MUST_CHECK struct error *function_name_resolve(const struct run *run, const char *given,
                                               const char **name);

// Whether a name that function_name_resolve() gave means this function.
bool function_is_named(const struct run_function *function, const char *name);

// Whether such a name means any function that is not merely inlined.
bool function_name_is_compiled(const struct run *run, const char *name);

// Names all the functions that share the code of each that has a share of the run worth knowing.
void function_name_add_warnings(const struct run *run, struct strset *notes);
