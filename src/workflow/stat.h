// Counts a program's events into a run file: whole, by thread and by marked region.
#pragma once

#include "control/timetable.h"
#include "pmu/plan.h"
#include "simulate/models/plan.h"

struct counting_options {
    char *const *argv;
    const char *output; // NULL for the next free name
    const char *label;
    struct timetable_options when;
    bool follows; // what the program leaves in the background, to its end
    unsigned repeats;
    const struct event_plan *plan;
    uint32_t region_events;           // so many of the plan's first are counted in regions too
    const struct models_plan *models; // for one more run, under the simulator; or NULL
};

struct counting_result {
    int exit_status; // of the last native run; or 125, 126 or 127 if there was none
    char *path;      // of the run file, for the caller to free; NULL if there is none
};

MUST_CHECK struct error *counting_run(const struct counting_options *options,
                                      struct counting_result *result);
