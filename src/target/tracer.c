#include "target/tracer.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "target/privilege.h"
#include "target/procfs.h"
#include "target/restart.h"
#include "target/seize.h"
#include "target/tracee.h"
#include "target/transfer.h"
#include "target/wait.h"

// Never PTRACE_O_EXITKILL: the program outlives payoff. A first thread that exited while traced
// could not be let go until its whole process ended, hence the stop at exit.
#define TRACE_OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)
#define AUDIT_INTERVAL (100 * NS_PER_MS)
#define RELEASE_PATIENCE NS_PER_S

// A thread that is traced.
struct hold {
    pid_t pid;
    pid_t tid;
    uint64_t audit_time;       // when to check that a stop can still come
    bool is_zombie;            // it needs nothing more but to be reaped
    struct transfer *transfer; // that it is completing, or NULL
    bool has_stub;             // with which it can complete that alone
    bool is_mended;            // tracer_await() has seen to its stop
    bool is_in_call;           // between the two stops of one of the transfer's calls
};

struct tracer {
    pid_t program;
    struct tracer_client client;
    VEC(struct hold) holds;
    bool is_releasing;
    bool met_job_control;
};

struct tracer *tracer_create(pid_t program, struct tracer_client client)
{
    struct tracer *tracer = new_object(struct tracer);
    *tracer = (struct tracer){ .program = program, .client = client };
    return tracer;
}

static void drop_transfer(struct hold *hold)
{
    if (hold->transfer)
        transfer_destroy(take(&hold->transfer));
}

void tracer_destroy(struct tracer *tracer)
{
    vec_foreach (hold, &tracer->holds)
        drop_transfer(hold);
    vec_deinit(&tracer->holds);
    free(tracer);
}

static bool holds_thread(const struct tracer *tracer, pid_t tid)
{
    vec_foreach (hold, &tracer->holds) {
        if (hold->tid == tid)
            return true;
    }
    return false;
}

static bool holds_part_of(const struct tracer *tracer, pid_t pid)
{
    vec_foreach (hold, &tracer->holds) {
        if (hold->pid == pid)
            return true;
    }
    return false;
}

bool tracer_may_hold(const struct tracer *tracer, pid_t pid, pid_t tid)
{
    return tid == pid ? holds_part_of(tracer, pid) : holds_thread(tracer, tid);
}

static int attach(const struct tracer *tracer, pid_t pid, pid_t tid)
{
    // A tracer that was in the way may have left before we could ask who it was.
    for (int tries = 0; tries < 2; tries++) {
        int errnum = (holds_part_of(tracer, pid) ? seize_another : seize)(tid, TRACE_OPTIONS);
        if (errnum != EPERM)
            return errnum;
        if (seize_is_by_agent(pid, tid))
            return EAGAIN;
    }
    return EPERM;
}

int tracer_interrupt(struct tracer *tracer, pid_t pid, pid_t tid)
{
    if (holds_thread(tracer, tid))
        return EBUSY;
    int errnum = attach(tracer, pid, tid);
    // An attach that was given up may have got through as an exec ended, and changed the id.
    if (errnum == EBUSY && !holds_thread(tracer, pid) &&
        ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) == 0)
        errnum = 0;
    if (errnum)
        return errnum == EAGAIN ? EBUSY : errnum;
    // A thread that was in the midst of an exec has taken the process's id.
    if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) < 0)
        ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
    vec_push(&tracer->holds,
             (struct hold){ .pid = pid, .tid = tid, .audit_time = clock_now() + AUDIT_INTERVAL });
    return 0;
}

static void report(struct tracer *tracer, const struct hold *hold, enum stop_place place,
                   const struct user_regs_struct *regs)
{
    struct thread_stop stop = { .pid = hold->pid, .tid = hold->tid, .place = place, .regs = regs };
    tracer->client.stopped(tracer->client.context, &stop);
}

// Sets the thread up to go on as if it had not been stopped. From then on the tracer may die.
static void mend(struct hold *hold, const struct user_regs_struct *regs, int signal)
{
    restart_broken_call(hold->tid, regs);
    hold->transfer = transfer_create(hold->tid, regs);
    if (!hold->transfer)
        return;
    hold->has_stub = transfer_use_stub(hold->transfer);
    if ((signal && !transfer_outlasts(hold->transfer, signal)) || !transfer_prepare(hold->transfer))
        drop_transfer(hold);
}

// The handlers below return whether the thread has been resumed, still traced, for a transfer.

static bool handle_first_stop(struct tracer *tracer, struct hold *hold, struct wait_event event)
{
    struct user_regs_struct regs;
    if (!tracee_get_regs(hold->tid, &regs))
        return false;
    mend(hold, &regs, wait_pending_signal(event));
    report(tracer, hold, (long)regs.orig_rax < 0 ? STOP_IN_USER_CODE : STOP_IN_CALL, &regs);
    return hold->transfer && tracee_resume(hold->tid, PTRACE_SYSCALL, 0);
}

// Counts the call that has just ended, if any, and sets up the next.
static bool should_transfer_go_on(struct hold *hold, struct wait_event event, bool is_interrupted)
{
    if (event.kind != WAIT_SYSCALL) {
        int signal = wait_pending_signal(event);
        return !signal || transfer_outlasts(hold->transfer, signal);
    }
    hold->is_in_call = !hold->is_in_call;
    if (hold->is_in_call)
        return true;
    struct user_regs_struct regs;
    return tracee_get_regs(hold->tid, &regs) &&
           transfer_advance(hold->transfer, (long)regs.rax, is_interrupted) &&
           transfer_prepare(hold->transfer);
}

static bool handle_transfer_stop(struct tracer *tracer, struct hold *hold, struct wait_event event)
{
    if (!should_transfer_go_on(hold, event, tracer->is_releasing))
        return false;
    if (!tracer->is_releasing)
        return tracee_resume(hold->tid, PTRACE_SYSCALL, 0);
    if (hold->has_stub)
        drop_transfer(hold); // it goes on alone
    // One that is entering its call can be told only once it has left it.
    return hold->transfer && hold->is_in_call && tracee_resume(hold->tid, PTRACE_SYSCALL, 0);
}

static void handle_exec(struct tracer *tracer, struct hold *hold)
{
    // The thread may have a new id, and then the kernel takes no orders until this stop is used up.
    wait_consume(hold->tid);
    drop_transfer(hold); // it was the former first thread's
    if (!privilege_is_at_stake(hold->pid))
        return;
    AUTO_PTR(error_destroy) struct error *error = privilege_repeat_exec(hold->pid);
    if (error)
        tracer->client.harmed(tracer->client.context, error->message);
}

static bool handle_trap(struct tracer *tracer, struct hold *hold, struct wait_event event)
{
    if (event.kind == WAIT_EXEC)
        handle_exec(tracer, hold);
    else if (event.kind == WAIT_GROUP_STOP)
        tracer->met_job_control = true;
    else if (event.kind != WAIT_EXIT)
        return (hold->transfer ? handle_transfer_stop : handle_first_stop)(tracer, hold, event);
    return false;
}

// These return whether the thread is still traced.

static bool handle_stop(struct tracer *tracer, struct hold *hold, struct wait_event event)
{
    if (handle_trap(tracer, hold, event))
        return true;
    if (hold->transfer) {
        const struct user_regs_struct *regs = transfer_finish(hold->transfer);
        if (event.kind != WAIT_EXIT)
            report(tracer, hold, STOP_AFTER_TRANSFER, regs);
        drop_transfer(hold);
    }
    // This fails if it has just been killed, and then there is more to hear from it.
    return !tracee_resume(hold->tid, PTRACE_DETACH, wait_pending_signal(event));
}

// A thread that executes a program takes over the process's id, and its own vanishes.
static bool follow_exec(const struct tracer *tracer, struct hold *hold)
{
    if (holds_thread(tracer, hold->pid))
        return false;
    hold->tid = hold->pid;
    return true;
}

// A first thread can end, or be replaced by another's exec, with no word to its tracer.
static bool audit(struct hold *hold)
{
    uint64_t now = clock_now();
    if (now < hold->audit_time || hold->tid != hold->pid)
        return true;
    hold->audit_time = now + AUDIT_INTERVAL;
    struct task_stat stat;
    hold->is_zombie = procfs_stat(hold->pid, hold->tid, &stat) && stat.state == 'Z';
    uint64_t tracer;
    return !procfs_status_field(hold->pid, hold->tid, "TracerPid", 10, &tracer) || tracer;
}

static bool attend(struct tracer *tracer, struct hold *hold)
{
    struct wait_event event = wait_peek(hold->tid);
    if (event.kind == WAIT_GONE)
        return follow_exec(tracer, hold) && attend(tracer, hold);
    if (event.kind == WAIT_RUNNING)
        return audit(hold);
    if (wait_is_stop(event))
        return handle_stop(tracer, hold, event);
    if (hold->tid != tracer->program)
        wait_reap(hold->tid);
    return false;
}

bool tracer_handle_stops(struct tracer *tracer)
{
    tracer->met_job_control = false;
    for (size_t i = 0; i < tracer->holds.count;) {
        struct hold *hold = &tracer->holds.items[i];
        if (attend(tracer, hold)) {
            i++;
        } else {
            drop_transfer(hold);
            *hold = vec_pop(&tracer->holds);
        }
    }
    return tracer->met_job_control;
}

struct awaited {
    struct tracer *tracer;
    pid_t tid;
};

static enum wait_progress step_to_stop(void *context)
{
    const struct awaited *awaited = context;
    // Looked at first, so that the stop that ends the wait is mended too.
    bool is_running = wait_peek(awaited->tid).kind == WAIT_RUNNING;
    vec_foreach (hold, &awaited->tracer->holds) {
        struct user_regs_struct regs;
        if (hold->transfer || (hold->is_mended && hold->tid != awaited->tid) ||
            wait_peek(hold->tid).kind != WAIT_INTERRUPT || !tracee_get_regs(hold->tid, &regs))
            continue;
        mend(hold, &regs, 0);
        hold->is_mended = true;
    }
    return is_running ? WAIT_SLEEP : WAIT_DONE;
}

bool tracer_await(struct tracer *tracer, pid_t tid, uint64_t deadline,
                  struct user_regs_struct *regs)
{
    if (!wait_loop(step_to_stop, &(struct awaited){ tracer, tid }, deadline) ||
        wait_peek(tid).kind != WAIT_INTERRUPT)
        return false;
    vec_foreach (hold, &tracer->holds) {
        if (hold->tid == tid && hold->transfer) {
            *regs = *transfer_regs(hold->transfer);
            return true;
        }
    }
    return tracee_get_regs(tid, regs);
}

bool tracer_is_idle(const struct tracer *tracer)
{
    vec_foreach (hold, &tracer->holds) {
        if (!hold->is_zombie)
            return false;
    }
    return true;
}

static enum wait_progress step_to_idle(void *tracer)
{
    tracer_handle_stops(tracer);
    return tracer_is_idle(tracer) ? WAIT_DONE : WAIT_SLEEP;
}

static void wait_until_idle(struct tracer *tracer)
{
    wait_loop(step_to_idle, tracer, clock_now() + RELEASE_PATIENCE);
}

void tracer_release_all(struct tracer *tracer)
{
    wait_until_idle(tracer);
    // What is left is a transfer whose other end is in no hurry. It is left to end alone.
    tracer->is_releasing = true;
    vec_foreach (hold, &tracer->holds)
        ptrace(PTRACE_INTERRUPT, hold->tid, NULL, NULL);
    wait_until_idle(tracer);
    tracer->is_releasing = false;
}
