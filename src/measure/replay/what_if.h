// What a function would gain if its costliest access never waited, or if the loop around that
// access found all its data in L2. Both are timed, by fetching only the lines in question.
#pragma once

#include "measure/replay/split.h"

struct what_if_gain {
    uint32_t site;
    enum replay_treatment treatment;
    double share; // of its function's time
    double error;
    uint32_t windows;
};

VEC_TYPE(what_if_gain_vec, struct what_if_gain);

// Gives each of the study's windows from `first` on a treatment, and marks the lines for it.
// Returns false if all are to be skipped.
bool what_ifs_plan(struct replay_study *study, size_t first, struct u32_vec *treatments);

// Lists the gains that enough windows were timed for.
void what_ifs_conclude(const struct replay_study *study, const struct split *split,
                       struct what_if_gain_vec *gains);
