// Runs traced processes under the translator: translates what they reach, shows their signal
// handlers the program's own state, and follows their threads, forks and execs.
//
// A process that does something that cannot be simulated is not stopped or harmed. It goes on
// natively from that very instruction, and the client is told.
//
// All calls come from the thread that traces. A simulated thread asks for it with gettid() and
// tkill(), so a seccomp filter must allow those.
#pragma once

#include "markers/marks.h"
#include <sys/user.h>

#include "catalog/maps/spaces.h"
#include "simulate/results.h"
#include "simulate/translate/region.h"
#include "target/procfs.h"

struct supervisor;

enum sim_answer {
    SIM_HOLD,          // before the call
    SIM_MAKE_CALL,     // which must not block
    SIM_SKIP_CALL,     // its result is now in RAX
    SIM_SKIP_AND_WAKE, // and have the threads that are held ask again
    SIM_HOLD_AND_WAKE,
    SIM_SKIP_AND_ADOPT, // the adopted threads have grown by one, or one has been given new
                        // registers
};

struct sim_client {
    // A thread has ended or gone native, or its counts were asked for.
    void (*results)(void *context, const struct sim_results *results);
    // Some of what the program does from now on is not counted. The client owns the error.
    void (*trouble)(void *context, struct error *error);
    // May be NULL. For what the user should know, though nothing was lost.
    void (*remark)(void *context, const char *text);
    void *context;
    // May be NULL. With `holds_at_calls`, says what becomes of a thread that is about to make one.
    enum sim_answer (*answer)(void *context, pid_t tid, struct user_regs_struct *regs);
};

// All is borrowed.
struct supervisor_options {
    const struct models_plan *plan;
    struct spaces *spaces;     // owns the origins of the instructions
    struct sim_region *region; // may be NULL
    struct marks *marks;       // may be NULL, if `region` is
    struct sim_client client;
    bool holds_at_calls; // a thread goes no further than its first system call
};

struct supervisor *supervisor_create(const struct supervisor_options *options);
void supervisor_destroy(struct supervisor *supervisor);
DEFINE_AUTO_PTR(struct supervisor, supervisor_destroy)

// Traces payoff's own child, which is never reaped here, and simulates it from its next exec.
// It cannot run without its supervisor, so it is killed if payoff dies.
MUST_CHECK struct error *supervisor_follow(struct supervisor *supervisor, pid_t child);

// Takes over threads of one process that the caller has seized and stopped, wherever they stand.
// They are held until supervisor_resume(). `tids` is borrowed.
MUST_CHECK struct error *supervisor_adopt(struct supervisor *supervisor, pid_t pid,
                                          const struct pid_vec *tids);

// Deals with stops that have come, each of which raises SIGCHLD. Never waits. Returns whether
// some may be left.
bool supervisor_attend(struct supervisor *supervisor);

// False once the child has been let go, to run natively.
bool supervisor_follows_child(const struct supervisor *supervisor);

// Appends the processes that are still simulated.
void supervisor_list_processes(const struct supervisor *supervisor, struct pid_vec *pids);

// The signal by which job control has stopped the child, if payoff can stop with it; or 0.
int supervisor_job_stop(const struct supervisor *supervisor);

// Whether every thread is held or gone, and attending to them until that is so.
bool supervisor_is_idle(const struct supervisor *supervisor);
void supervisor_wait_until_idle(struct supervisor *supervisor, uint64_t deadline);

// These ask every thread to stop with the program's own registers, or to go on natively, untraced.
void supervisor_hold(struct supervisor *supervisor);
void supervisor_release(struct supervisor *supervisor);

// For held threads.
void supervisor_resume(struct supervisor *supervisor);
void supervisor_reset_counts(struct supervisor *supervisor);
void supervisor_set_locality(struct supervisor *supervisor, bool is_on); // if the plan has it
double supervisor_fill(const struct supervisor *supervisor);             // see models_shared_fill()
// Reads their results, and gives them back to the caller of supervisor_adopt().
void supervisor_hand_back(struct supervisor *supervisor);
