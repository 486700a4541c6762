// Tells apart the functions of a run that share a name. For use inside run/ alone.
#pragma once

#include "run/run.h"

// Sets each function's `full_name` and `identity`, and the run's `has_full_names`.
void namesakes_resolve(struct run *run);
