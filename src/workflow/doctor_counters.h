// Checks this machine's counters against small workloads whose counts are known.
#pragma once

#include "collect/checkup.h"
#include "collect/pmu/plan.h"

// Adds a check for each event that has a workload. The plan has its vocabulary and no events.
MUST_CHECK struct error *counter_proofs_run(struct event_plan *plan, struct checkup *checkup);
