// Times what belongs to no one form: the front end, loads, and forwarding. Private to this folder.
#pragma once

#include "machine/costs/latency.h"

// Sets all but the features.
void core_time(struct microbench *bench, const struct crossings *crossings,
               struct core_costs *core);
