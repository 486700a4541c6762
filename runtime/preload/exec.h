// Stands in for the exec and spawn functions, so that the library reaches the programs that a
// script, make, cargo or ctest starts. system() and popen() do not go through these.
#pragma once

#include <stdbool.h>

// Finds the real functions. False if another library stands in for them too, since that one would
// see the library's variables, and might move them. For start-up.
bool exec_find_real(void);
