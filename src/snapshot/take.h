// Takes one snapshot of a running process.
//
// In one pause, a proxy that shares the original's memory forks. The fork's pages then move into
// the copy in slices, with the original held for each and running between them. The proxy and the
// fork are gone by the end, and none of the work falls to the program's threads.
#pragma once

#include "snapshot/preflight.h"
#include "snapshot/snapshot.h"
#include "target/tracer.h"

// What the original is to do next.
enum take_state {
    TAKE_RUNS,
    TAKE_RUNS_UNSAMPLED, // it is taking page faults that are payoff's doing
    TAKE_HELD,
};

struct take_client {
    // Whether a thread that stands here is worth copying.
    bool (*is_wanted)(void *context, uint64_t ip);
    // payoff has made this process, which is no part of the program.
    void (*made)(void *context, pid_t pid);
    // Unless the state is TAKE_HELD, this must have the tracer handle stops until it is idle.
    void (*set_state)(void *context, enum take_state state);
    // Called between slices. False gives the snapshot up.
    bool (*keep_going)(void *context);
    void *context;

    struct tracer *tracer; // idle
    struct spaces *spaces;
    struct pid_vec *cleared_ancestors; // known not to adopt orphans; added to
};

// Gives no snapshot and no error if this was a bad moment. An error says why the process cannot be
// copied, in words that follow a colon. The last state is TAKE_RUNS.
MUST_CHECK struct error *snapshot_take(const struct preflight *preflight,
                                       const struct take_client *client, struct snapshot **result);
