// Measures what instructions cost on this machine, with generated code, in a child process.
// Steady results are cached for the processor; noisy ones are flagged, and measured anew next time.
#pragma once

#include "base/error.h"
#include "machine/costs/form.h"
#include "machine/costs/table.h"

// The widest vector and whether there is FMA, which say what forms the what-ifs need. Quick.
struct core_costs costs_host_features(void);

// Adds the core's costs and those of `forms` to `table`, the first forms first. A form stays
// unknown if the host lacks it, if it cannot be run in isolation, or if it is not reached before
// `deadline`, a time on clock_now(); 0 sets none. After an error the table holds what was learnt.
MUST_CHECK struct error *costs_measure(const struct form_set *forms, uint64_t deadline,
                                       struct cost_table *table);
