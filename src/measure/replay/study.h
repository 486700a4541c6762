// All that is learnt of one run, and which functions still need windows.
#pragma once

#include "base/random.h"
#include "measure/replay/code.h"
#include "measure/replay/predictor.h"
#include "measure/replay/user_profile.h"
#include "measure/replay/window.h"

// How the search for a function's windows has gone in one phase.
struct function_search {
    double due;        // the windows that it should have
    uint32_t windows;  // that it ran in, good or not
    uint32_t failures; // stops in it that gave no window
};

// Why a function may end with too few windows, in words that follow "because".
struct function_problems {
    const char *obstacle; // the last that it met
    const char *excuse;   // if it met none
};

struct replay_study {
    struct catalog *catalog;
    struct user_profile profile;
    struct predictor_profile predictor;
    struct site_map sites;
    struct window_vec windows;
    VEC(struct function_search) searches;   // by phase, and then by function
    VEC(struct function_problems) problems; // by function, for those of the profile
    struct random random;
    double touch_cost; // nanoseconds for each resident byte
    uint64_t began;
    uint64_t began_ticks;
    struct arena arena;
};

// Borrows all three.
MUST_CHECK struct error *study_init(struct replay_study *study, struct catalog *catalog,
                                    const struct run *run, const struct snapshot_list *snapshots);
void study_deinit(struct replay_study *study);

// NULL for a function that was first met in a trial.
struct function_search *study_search(const struct replay_study *study, size_t phase,
                                     uint32_t function);

bool study_wants_windows(const struct replay_study *study, size_t phase, uint32_t function);

// Of the windows from `first` on, those that a busy machine spoilt are wanted again. Gives how
// many.
size_t study_reopen_disturbed(struct replay_study *study, size_t first);

// Whether it wants windows in this phase, and has had none in any.
bool study_is_unseen(const struct replay_study *study, size_t phase, uint32_t function);

// Roughly, as one window may serve many functions.
double study_windows_wanted(const struct replay_study *study, size_t phase);

// The share of all user time that is in small functions.
double study_flatness(const struct replay_study *study);

// The length of a tick of the TSC.
double study_tick_ns(const struct replay_study *study);

// The share of all user time that is in this phase, in functions that still want windows; or 0 if
// those are too small to matter.
double study_demand(const struct replay_study *study, size_t phase);
