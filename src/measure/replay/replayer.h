// A trial with the driver of runtime/replay in it. Its threads run one at a time, each until it
// would wait, and its clocks, ids and random bytes are made up. So all replayers that are opened
// from one setting execute the same instructions on the same data.
#pragma once

#include <sys/user.h>

#include "runtime/replay/state.h"
#include "snapshot/trial.h"

// Each area for code begins with this much room for hooks. The rest is the tracer's.
#define REPLAYER_HOOK_BYTES MIB

// An offset from %gs in the trial.
#define REPLAYER_AT(member) ((int32_t)offsetof(struct replay_state, member))

struct replayer_setting {
    const struct snapshot *snapshot;
    size_t first_thread; // among the snapshot's
    unsigned cpu;
    uint64_t real_time; // when the snapshot was taken
    uint64_t monotonic_time;
};

struct replayer_thread {
    bool is_in_call;
    bool is_waiting;
};

// Others read the fields, and write to `state` and the areas while it is stopped.
struct replayer {
    const struct replayer_setting *setting;
    struct trial *trial;
    struct replay_state *state;
    uint64_t state_address;
    VEC(struct trial_area) areas; // one within reach of all the snapshot's code
    VEC(struct replayer_thread) threads;
    size_t current;
    size_t idle_turns; // threads in a row that could do nothing
    uint64_t random_bytes;
    struct trial_outcome outcome;
};

// Errors are in words that follow "because".
MUST_CHECK struct error *replayer_open(struct replayer *replayer,
                                       const struct replayer_setting *setting);
void replayer_close(struct replayer *replayer);

// Puts all its threads, and payoff's own, on one CPU. They share `state`, and one driver.
void replayer_start(struct replayer *replayer, enum replay_role role);

// In place of that: has one thread go through a driver with a state of its own, at `address`.
void replayer_divert(const struct replayer *replayer, struct replay_state *state, uint64_t address,
                     struct user_regs_struct *regs);

// Runs it until the driver or the tracer traps. If it returns false, it cannot be run again:
// `outcome` says why, and is TRIAL_RUNNING if the deadline came.
bool replayer_run(struct replayer *replayer, uint64_t deadline);

// The position of the area that is nearest to an address.
size_t replayer_area_near(const struct replayer *replayer, uint64_t address);

// Of the thread that ran last.
pid_t replayer_tid(const struct replayer *replayer);
