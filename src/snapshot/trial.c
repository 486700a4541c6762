// A trial's life, and its threads' stops.
#include "snapshot/trial_internal.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "record/waits/syscalls.h"
#include "snapshot/clone.h"
#include "target/tracee.h"
#include "target/wait.h"

#define INT3 "\xcc"

static void prepare_to_wait(void)
{
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_TIMERSLACK, 1);
}

struct error *trial_create(const struct snapshot *snapshot, struct trial **result)
{
    AUTO_PTR(trial_destroy) struct trial *trial = new_object(struct trial);
    trial->snapshot = snapshot;
    sched_getaffinity(0, sizeof trial->own_cpus, &trial->own_cpus);
    prepare_to_wait();
    if (!snapshot_is_alive(snapshot))
        return error_new("the snapshot was killed, perhaps for lack of memory");
    struct injector copy = snapshot->copy;
    TRY(clone_create(&copy, 0, &trial->leader));
    TRY(trial_build_threads(trial));
    trial_map_files(trial);
    trial_open_descriptors(trial);
    TRY(trial_confine(trial));
    trial_pin_threads(trial);
    *result = take(&trial);
    return NULL;
}

void trial_destroy(struct trial *trial)
{
    pid_t pid = trial_pid(trial);
    if (pid) {
        kill(pid, SIGKILL);
        while (trial->tids.count > 1)
            wait_reap_killed(vec_pop(&trial->tids));
        if (trial->service.tid)
            wait_reap_killed(trial->service.tid);
        wait_reap_killed(pid);
        struct injector copy = trial->snapshot->copy;
        clone_reap(&copy, pid);
    }
    sched_setaffinity(0, sizeof trial->own_cpus, &trial->own_cpus);
    vec_foreach (area, &trial->areas)
        munmap(area->bytes, area->size);
    vec_deinit(&trial->areas);
    vec_deinit(&trial->partials);
    vec_deinit(&trial->rules);
    vec_deinit(&trial->changed_files);
    vec_deinit(&trial->threads);
    vec_deinit(&trial->tids);
    free(trial);
}

pid_t trial_pid(const struct trial *trial)
{
    return trial->leader.tid;
}

long trial_call(struct trial *trial, long number, const uint64_t arguments[6])
{
    return injector_call(&trial->service, number, arguments);
}

static void conclude(struct trial *trial, struct trial_outcome outcome)
{
    if (trial->outcome.state == TRIAL_RUNNING)
        trial->outcome = outcome;
}

static bool can_work_go_on(const struct trial *trial)
{
    vec_foreach (thread, &trial->threads) {
        if ((thread->is_at_work || trial->has_lost_thread) && !thread->is_parked)
            return true;
    }
    return false;
}

static void keep_off_its_cpus(const struct trial *trial)
{
    const cpu_set_t *cpus = CPU_COUNT(&trial->spare_cpus) ? &trial->spare_cpus : &trial->own_cpus;
    sched_setaffinity(0, sizeof *cpus, cpus);
}

static void let_run(struct trial_thread *thread)
{
    thread->is_stopped = false;
    tracee_resume(thread->tid, PTRACE_CONT, 0);
}

// The call is skipped, and the thread is left stopped just before it.
static void park(struct trial *trial, size_t position, struct user_regs_struct regs)
{
    struct trial_thread *thread = &trial->threads.items[position];
    long call = (long)regs.orig_rax;
    regs.rax = regs.orig_rax;
    regs.orig_rax = UINT64_MAX;
    regs.rip -= SYSCALL_INSTRUCTION_SIZE;
    tracee_set_regs(thread->tid, &regs);
    ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
    tracee_resume(thread->tid, PTRACE_CONT, 0);
    if (wait_is_stop(wait_next(thread->tid, WAIT_FOREVER)))
        wait_consume(thread->tid);
    thread->is_parked = thread->is_stopped = true;
    if (call == SYS_exit && !thread->has_exited)
        trial_end_thread(trial, position, &regs);
    if (call == SYS_exit_group || !can_work_go_on(trial)) {
        bool is_exit = call == SYS_exit_group || call == SYS_exit;
        conclude(trial, (struct trial_outcome){ .state = TRIAL_ENDED,
                                                .call = is_exit ? -1 : call,
                                                .ip = regs.rip,
                                                .changed_file = trial->missing_file });
    }
}

static bool serve_clone(struct trial *trial, size_t parent, const struct user_regs_struct *regs,
                        long *result)
{
    size_t position;
    if (!trial_start_thread(trial, parent, regs, &position))
        return false;
    struct trial_thread *child = &trial->threads.items[position];
    if (!child->is_at_work) {
        child->is_at_work = true;
        trial_pin_threads(trial);
        keep_off_its_cpus(trial);
    }
    if (!trial->is_stopping)
        let_run(child);
    *result = child->original_tid;
    return true;
}

// The call itself is always skipped.
static void handle_call(struct trial *trial, size_t position)
{
    pid_t tid = trial->tids.items[position];
    struct user_regs_struct regs;
    if (!tracee_get_regs(tid, &regs))
        return;
    long call = (long)regs.orig_rax;
    long result;
    if (!regs_are_leaving_call(&regs) ||
        !(call == SYS_clone ? serve_clone(trial, position, &regs, &result)
                            : trial_serve_call(trial, call, &regs, &result))) {
        park(trial, position, regs);
        return;
    }
    regs.rax = (uint64_t)result;
    regs.orig_rax = UINT64_MAX;
    tracee_set_regs(tid, &regs);
    if (trial->is_stopping)
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    tracee_resume(tid, PTRACE_CONT, 0);
}

// An interruption can overtake the signal of a breakpoint.
static bool has_trap_pending(const struct trial *trial, pid_t tid)
{
    uint64_t pending = 0;
    return trial->breakpoint &&
           procfs_status_field(trial_pid(trial), tid, "SigPnd", 16, &pending) &&
           pending >> (SIGTRAP - 1) & 1;
}

static void handle_pause(struct trial *trial, struct trial_thread *thread)
{
    if (!trial->is_stopping || has_trap_pending(trial, thread->tid)) {
        tracee_resume(thread->tid, PTRACE_CONT, 0);
        return;
    }
    struct user_regs_struct regs;
    if (tracee_get_regs(thread->tid, &regs)) {
        regs_rewind_broken_call(&regs);
        tracee_set_regs(thread->tid, &regs);
    }
    thread->is_stopped = true;
}

static void handle_crash(struct trial *trial, struct trial_thread *thread, int signal)
{
    siginfo_t info = { 0 };
    struct user_regs_struct regs = { 0 };
    ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info);
    tracee_get_regs(thread->tid, &regs);
    thread->is_stopped = true;
    if (signal == SIGTRAP && regs.rip == trial->breakpoint + 1) {
        regs.rip--;
        tracee_set_regs(thread->tid, &regs);
        trial->has_hit_breakpoint = true;
        return;
    }
    thread->is_parked = true;
    conclude(trial, (struct trial_outcome){
                        .state = TRIAL_CRASHED,
                        .signal = signal,
                        .ip = regs.rip,
                        .address = (uint64_t)info.si_addr,
                        .changed_file = trial_changed_file(trial, (uint64_t)info.si_addr) });
}

static bool is_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
           signal == SIGTRAP || signal == SIGSYS;
}

// No signal is ever delivered. An end is only peeked at, so that the id stays the trial's.
static bool attend(struct trial *trial, size_t position)
{
    struct trial_thread *thread = &trial->threads.items[position];
    struct wait_event event = wait_peek(thread->tid);
    if (event.kind == WAIT_RUNNING)
        return false;
    if (!wait_is_stop(event)) {
        vec_foreach (other, &trial->threads)
            other->is_stopped = other->is_parked = true;
        conclude(trial, (struct trial_outcome){ .state = TRIAL_CRASHED, .signal = SIGKILL });
        return true;
    }
    wait_consume(thread->tid);
    if (event.kind == WAIT_SECCOMP)
        handle_call(trial, position);
    else if (is_fault(wait_pending_signal(event)))
        handle_crash(trial, thread, event.signal);
    else
        handle_pause(trial, thread);
    return true;
}

// Done once every thread is stopped, or, unless they are being stopped, once there is reason to.
static enum wait_progress serve(void *context)
{
    struct trial *trial = context;
    bool has_news = false;
    bool is_running = false;
    for (size_t i = 0; i < trial->threads.count; i++)
        has_news |= !trial->threads.items[i].is_stopped && attend(trial, i);
    vec_foreach (thread, &trial->threads)
        is_running |= !thread->is_stopped;
    bool must_stop = trial->outcome.state != TRIAL_RUNNING || trial->has_hit_breakpoint;
    if (!is_running || (must_stop && !trial->is_stopping))
        return WAIT_DONE;
    return has_news ? WAIT_AGAIN : WAIT_SLEEP;
}

void trial_resume(struct trial *trial)
{
    if (trial->outcome.state != TRIAL_RUNNING)
        return;
    keep_off_its_cpus(trial);
    trial->is_stopping = trial->has_hit_breakpoint = false;
    vec_foreach (thread, &trial->threads) {
        if (thread->is_stopped && !thread->is_parked)
            let_run(thread);
    }
}

struct trial_outcome trial_wait(struct trial *trial, uint64_t deadline)
{
    wait_loop(serve, trial, deadline);
    return trial->outcome;
}

struct trial_outcome trial_stop(struct trial *trial)
{
    trial->is_stopping = true;
    vec_foreach (thread, &trial->threads) {
        if (!thread->is_stopped)
            ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
    }
    wait_loop(serve, trial, WAIT_FOREVER);
    return trial->outcome;
}

bool trial_run_to(struct trial *trial, uint64_t address, uint64_t deadline)
{
    uint8_t original;
    if (!trial_read(trial, address, &original, 1) || !trial_write(trial, address, INT3, 1))
        return false;
    trial->breakpoint = address;
    trial_resume(trial);
    wait_loop(serve, trial, deadline);
    trial_stop(trial);
    return trial_write(trial, address, &original, 1) && trial->has_hit_breakpoint &&
           trial->outcome.state == TRIAL_RUNNING;
}

char *trial_outcome_text(struct trial_outcome outcome)
{
    if (outcome.state == TRIAL_RUNNING)
        return xstrdup("it ran on");
    if (outcome.state == TRIAL_CRASHED && outcome.signal == SIGKILL)
        return xstrdup("it was killed, perhaps for lack of memory");
    if (outcome.changed_file)
        return xasprintf("it needs %s, which has changed since", outcome.changed_file);
    if (outcome.state == TRIAL_CRASHED)
        return xasprintf("it crashed with SIG%s", sigabbrev_np(outcome.signal));
    if (outcome.call < 0)
        return xstrdup("it exited");
    const char *name = syscall_name((uint64_t)outcome.call);
    return name ? xasprintf("it came to the system call %s", name)
                : xasprintf("it came to system call %ld", outcome.call);
}
