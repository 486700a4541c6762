// Holds the threads of a process still, all at once, without their knowing.
//
// A thread that is blocked in anything but a futex is left alone: a stop could break its call,
// and it could do nothing in a copy.
#pragma once

#include "snapshot/snapshot.h"
#include "target/tracer.h"

// Set `pid` and `tracer`, which must hold none of its threads, and zero the rest.
struct freeze {
    pid_t pid;
    struct tracer *tracer;
    bool is_of_waiters; // hold only the threads that wait for a child, which a stop cannot break
    struct frozen_thread_vec threads;
    struct pid_vec injectable; // those in which system calls may be injected
};

// Returns 0, or an errno value: EPERM if the process may not be traced, and EBUSY if this was a
// bad moment. Either way, the threads go on once the caller has the tracer handle their stops.
int freeze_begin(struct freeze *freeze);
void freeze_deinit(struct freeze *freeze);

// Ends an injection in one of those, and leaves it as the tracer expects to find it.
void freeze_end_injection(struct injector *injector);

// Makes a stopped thread's registers such that a call that the stop broke is made afresh.
// Returns whether there was one.
bool regs_rewind_broken_call(struct user_regs_struct *regs);
