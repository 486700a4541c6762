// Waits for traced threads, and says why they stopped. Every tracer in payoff waits here.
//
// A stop is only peeked at, and resuming the thread uses it up. So if payoff dies, the kernel lets
// the thread go with any signal that it was about to take. An end is only peeked at too, so the id
// cannot pass to another process until its owner reaps it.
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/macros.h"

#define WAIT_ANY (-1)
#define WAIT_FOREVER UINT64_MAX

enum wait_kind {
    WAIT_RUNNING,    // there is nothing to report
    WAIT_GONE,       // no thread of that id is traced, or a child: an exec changes the id
    WAIT_ENDED,      // it has yet to be reaped
    WAIT_SIGNAL,     // it is about to take `signal`
    WAIT_GROUP_STOP, // job control has stopped it, with `signal`
    WAIT_INTERRUPT,  // by PTRACE_INTERRUPT, or at birth
    WAIT_SYSCALL,    // entering or leaving one; needs PTRACE_O_TRACESYSGOOD
    WAIT_SECCOMP,
    WAIT_CLONE, // it has made a thread or a process
    WAIT_EXEC,  // take no action before wait_consume(): the kernel refuses one under a new id
    WAIT_EXIT,  // it is about to end
};

struct wait_event {
    pid_t tid;
    enum wait_kind kind;
    int signal;
};

static inline bool wait_is_stop(struct wait_event event)
{
    return event.kind >= WAIT_SIGNAL;
}

// What to pass on when the thread is resumed, or 0.
static inline int wait_pending_signal(struct wait_event event)
{
    return event.kind == WAIT_SIGNAL ? event.signal : 0;
}

// As waitid(), but the same on every kernel. `tid` may be WAIT_ANY, and `usage` NULL.
bool wait_for_change(pid_t tid, int flags, siginfo_t *info, struct rusage *usage);

// Never waits. `tid` may be WAIT_ANY.
struct wait_event wait_peek(pid_t tid);

// Gives WAIT_RUNNING if the deadline comes first.
struct wait_event wait_next(pid_t tid, uint64_t deadline);

// Uses up a stop, for a thread that is to stay stopped without being reported again. A signal that
// it was about to take is lost if payoff dies.
void wait_consume(pid_t tid);

// Reaps a thread that has ended, which hands a process on to its real parent. Never waits.
bool wait_reap(pid_t tid);

// Sees a thread that has been killed through its last stops, and reaps it.
void wait_reap_killed(pid_t tid);

enum wait_progress {
    WAIT_DONE,
    WAIT_AGAIN, // there may be more stops already
    WAIT_SLEEP, // until the next stop
};

// Calls `step`, at least once, until it is done or the deadline has come. Returns whether it is
// done. A SIGCHLD that woke it is raised again, for a caller that has an event loop of its own.
bool wait_loop(enum wait_progress (*step)(void *context), void *context, uint64_t deadline);
