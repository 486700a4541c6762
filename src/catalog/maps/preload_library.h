// The preloaded library as a file.
#pragma once

#include "base/macros.h"

// Its name as a file in memory, and how its name on disk begins.
#define PRELOAD_NAME "payoff-preload"

// The path of its struct code_origin.
#define PRELOAD_MODULE "[payoff]"

struct preload_library {
    const uint8_t *bytes;
    size_t size;
};

// The one for this process's programs: that of a rank also stands in for MPI's calls.
struct preload_library preload_library_here(void);

// Whether a mapping with this path is of the library.
bool preload_library_is_at(const char *path);
