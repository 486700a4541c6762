// Says how to make a change for good, in the user's own build system.
#pragma once

#include "try/variant.h"

// The first line completes "To get this, ...". Any further lines say what to write, and where.
const char *project_instructions(const struct project *project, remedy_set set);
