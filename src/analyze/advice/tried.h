// Puts what `payoff try` proved in place of what was predicted.
#pragma once

#include "analyze/advice/advice.h"

// Call it once the findings are ranked. Those with a tried gain then come first.
void advice_apply_tries(const struct run *run, struct advice *advice);
