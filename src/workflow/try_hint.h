// The `payoff try` command that a run suggests. It only looks at the folder, and runs nothing.
#pragma once

#include "analyze/advice/advice.h"

// For a run that has just been recorded here. NULL if nothing is worth trying. The caller frees it.
char *try_hint(const struct run *run, const struct advice *advice);
