// Checks this machine's counters against small workloads whose counts are known.
#pragma once

#include "pmu/plan.h"
#include "workflow/doctor.h"

// Adds a check for each event that has a workload. The plan has its vocabulary and no events.
MUST_CHECK struct error *counter_selftests_run(struct event_plan *plan,
                                               struct doctor_report *doctor_report);
