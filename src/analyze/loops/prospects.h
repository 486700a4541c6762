// What each change would gain the whole program, if it were made to every loop that it helps.
//
// A loop's time is taken to shrink as its modelled cycles do. One that waits for memory would gain
// less, so these are the most that can be hoped for.
#pragma once

#include "analyze/loops/study.h"

// The state once this loop, and all before it, have been changed.
struct prospect_step {
    const struct studied_loop *loop;
    double saved; // seconds, by this loop alone
    double coverage;
    double speedup;
};

struct prospect {
    VEC(struct prospect_step) steps; // the greatest saving first
    size_t steps_for_most;           // how many bring PROSPECT_MOST of the saving
};

#define PROSPECT_MOST 0.8

// Has no steps if the study has no time.
void prospect_init(struct prospect *prospect, const struct loop_study *study, enum what_if change);
void prospect_deinit(struct prospect *prospect);
