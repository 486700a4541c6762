// Stops threads of other processes for a moment, without their knowing.
//
// A thread is traced only from tracer_interrupt() until its stop has been handled, so for nearly
// all the time its signals, children and debuggers meet no tracer. What the interruption breaks is
// mended before the thread goes on: see restart.h, transfer.h and privilege.h. If the tracer dies,
// the kernel lets the threads go, each with any signal that it was about to take. A thread that has
// been mended needs it no longer; one that has only been interrupted does, so whatever stops
// threads often must do it from a process that outlives payoff.
//
// All calls come from one thread, the one that started the program. Only for 64-bit processes.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include "base/error.h"

struct tracer;

enum stop_place {
    STOP_IN_USER_CODE,
    STOP_IN_CALL,
    STOP_AFTER_TRANSFER, // a second stop, when a call that the first cut short has been completed
};

struct thread_stop {
    pid_t pid;
    pid_t tid;
    enum stop_place place;
    const struct user_regs_struct *regs;
};

// Neither may call the tracer.
struct tracer_client {
    // The thread stays stopped until this returns.
    void (*stopped)(void *context, const struct thread_stop *stop);
    // Tracing did harm that could not be mended, and the user must be told.
    void (*harmed)(void *context, const char *message);
    void *context;
};

// `program` is payoff's own child, which the tracer never reaps; or 0. The tracer takes SIGURG.
struct tracer *tracer_create(pid_t program, struct tracer_client client);
void tracer_destroy(struct tracer *tracer);

// Asks a thread to stop, and does not wait for it. Gives 0 or an errno value: EPERM if it may not
// be traced, ESRCH if it has gone, EBUSY if it is worth trying later. A thread that stops for
// some other reason first, such as job control or its own exit, is let go unreported.
int tracer_interrupt(struct tracer *tracer, pid_t pid, pid_t tid);

// Waits for the stop that was asked for, and leaves the thread stopped until tracer_handle_stops().
// Gives the registers that it stopped with, or false if it stopped for another reason, or not in
// time. It and all others that stop meanwhile are mended at once. Inject no call into one that is
// leaving a call with a result.
bool tracer_await(struct tracer *tracer, pid_t tid, uint64_t deadline,
                  struct user_regs_struct *regs);

// Handles the stops that have come, each of which raises SIGCHLD. Never waits. Returns whether it
// let go of a thread that job control has stopped, for which the kernel raises no further SIGCHLD.
bool tracer_handle_stops(struct tracer *tracer);

// Whether thread `tid` of process `pid` is held, perhaps under the id that it had before an exec.
bool tracer_may_hold(const struct tracer *tracer, pid_t pid, pid_t tid);

// Whether no thread depends on the tracer to go on.
bool tracer_is_idle(const struct tracer *tracer);

// Lets every thread go, waiting a little for those that have yet to stop.
void tracer_release_all(struct tracer *tracer);
