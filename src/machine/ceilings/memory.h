// How much memory a measurement may take.
#pragma once

#include "base/macros.h"

// Half of what is free, in the machine and within every control group that this process is in.
uint64_t spare_memory(void);
