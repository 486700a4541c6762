// What a function's code tells of how it was compiled.
#pragma once

#include "x86/cfg.h"

// Whether the function begins by making rbp its frame pointer.
bool x86_has_frame_pointer(const struct x86_cfg *cfg);

// Whether the function keeps its variables on the stack between statements, as code built without
// optimisation does. A function too short to tell gives false.
bool x86_looks_unoptimized(const struct x86_cfg *cfg);
