// Takes one snapshot of a running process.
//
// A helper process that shares the original's memory does the forking, and takes the page faults
// that copy-on-write would bring later. So all the cost falls within one pause, none of it in the
// program's threads, and the program keeps the very pages that it had, huge ones too.
#pragma once

#include "snapshot/snapshot.h"
#include "target/tracer.h"

struct take_client {
    // Whether a thread that stands here is worth copying.
    bool (*is_wanted)(void *context, uint64_t ip);
    // payoff has made this process, which is no part of the program.
    void (*made)(void *context, pid_t pid);
    // Called every few milliseconds during a long pause.
    void (*keep_up)(void *context);
    void *context;
};

// Gives no snapshot and no error if this was a bad moment. An error says why the process cannot be
// copied, in words that follow a colon. `tracer` must be idle; afterwards have it handle stops
// until it is idle again, which is what ends the pause.
MUST_CHECK struct error *snapshot_take(pid_t pid, struct tracer *tracer,
                                       const struct take_client *client, struct snapshot **result);
