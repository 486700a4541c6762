// Finds out whether a process can be copied, and what that will take. It runs on meanwhile.
#pragma once

#include "snapshot/regions.h"

// No thread is held for longer, unless the user allows it.
#define LONGEST_PAUSE (100 * NS_PER_MS)

// The rest of that pause is for stopping the threads.
#define LONGEST_FORK (75 * NS_PER_MS)

struct preflight {
    pid_t pid;
    uint64_t time;
    struct region_list regions;
    struct gadgets gadgets;
    uint64_t resident_bytes;
    uint64_t fork_time; // an estimate
};

// An error says why it cannot, in words that follow a colon.
MUST_CHECK struct error *preflight_init(struct preflight *preflight, pid_t pid,
                                        bool allows_long_pause);
void preflight_deinit(struct preflight *preflight);
