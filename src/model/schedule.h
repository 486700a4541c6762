// A few iterations laid out cycle by cycle, to show why a loop takes what it does. The core is
// ideal: it issues in order, runs the oldest ready instruction first, and has no limit on how many
// wait. Cycles count from 0.
#pragma once

#include "model/estimate.h"

enum model_wait {
    MODEL_WAIT_NONE,
    MODEL_WAIT_INPUT, // for the result of `producer`
    MODEL_WAIT_UNIT,  // for `unit`, perhaps after an input
};

struct model_event {
    uint32_t iteration;
    uint32_t insn;      // its place in the path
    uint32_t issued;    // the front end hands it over
    uint32_t ready;     // its inputs are there
    uint32_t started;   // a unit takes it
    uint32_t completed; // its result can be used
    enum model_wait wait;
    uint32_t producer;   // the event whose result came last, if ready > issued; else X86_NONE
    enum cost_unit unit; // if started > ready
    bool is_unknown;     // its cost is, so it is shown as taking no time
};

VEC_TYPE(model_schedule, struct model_event);

// Appends an event for each instruction of each iteration, in the order issued; none if the table
// is empty.
void model_schedule_path(const struct model_path *path, const struct cost_table *costs,
                         uint32_t iterations, struct model_schedule *schedule);
