// Knows a busy wait by what it does, since any library may have a thread pool, and few have names.
#pragma once

#include "run/run.h"

// By context: whether its thread yields its CPU, or is in a small loop that pauses, yields or only
// watches one place in memory. A run with one thread has none. The caller frees the array.
bool *find_spinning(const struct run *run);
