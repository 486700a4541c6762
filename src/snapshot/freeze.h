// Holds the threads of a process still, all at once, without their knowing.
//
// A thread that is blocked in a call that a stop could break is left alone.
#pragma once

#include "snapshot/snapshot.h"
#include "target/tracer.h"

enum freeze_scope {
    FREEZE_ALL,     // and save those that were running or waiting on a futex
    FREEZE_RUNNING, // only
    FREEZE_ONE,     // in which a call can be injected, even as it sleeps
};

// Set `pid`, `scope` and `tracer`, which must hold none of its threads, and zero the rest.
struct freeze {
    pid_t pid;
    enum freeze_scope scope;
    struct tracer *tracer;
    uint64_t start_time;
    struct frozen_thread_vec threads;
    struct pid_vec injectable; // those in which system calls may be injected; there may be none
};

// Returns 0, or an errno value: EPERM if the process may not be traced, and EBUSY if this was a
// bad moment, or `patience` ran out. Either way, the threads go on once the caller has the tracer
// handle their stops.
int freeze_begin(struct freeze *freeze, uint64_t patience);
void freeze_deinit(struct freeze *freeze);
