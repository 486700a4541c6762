// Turns what the rules found, each by itself, into advice: one finding for one fix, in the order of
// the time saved, with gains that do not add up to more than the run.
#pragma once

#include "analyze/advice/advice.h"

void verdict_reach(struct advice *advice);
