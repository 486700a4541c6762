// What the addresses of an innermost loop, as a snapshot showed them, say of changing its order.
#pragma once

#include "run/run.h"

// `kind` is RUN_HAZARD_OVERLAP or RUN_HAZARD_SWAP. NULL if too little was seen to tell. A hazard
// that was seen is certain. One that was not may still be there for other input.
const struct run_hazard *loop_hazard(const struct run *run, uint32_t loop, const char *kind);
