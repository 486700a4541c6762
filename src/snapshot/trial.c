// A trial's life: its threads, and their stops.
#include "snapshot/trial_internal.h"

#include <elf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "snapshot/clone.h"
#include "target/tracee.h"
#include "target/wait.h"

#define THREAD_FLAGS (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)

#define INT3 "\xcc"

static struct error *restore_thread(pid_t tid, const struct frozen_thread *frozen)
{
    struct iovec xstate = { frozen->xstate.items, frozen->xstate.count };
    if (!tracee_set_regs(tid, &frozen->regs) ||
        ptrace(PTRACE_SETREGSET, tid, NT_X86_XSTATE, &xstate) < 0)
        return error_errno("cannot set the registers of a copy");
    return NULL;
}

static struct error *build_threads(struct trial *trial)
{
    const struct frozen_thread_vec *frozen = &trial->snapshot->threads;
    for (size_t i = 0; i < frozen->count; i++) {
        struct injector thread = trial->leader;
        if (i)
            TRY(clone_create(&trial->leader, THREAD_FLAGS, &thread));
        vec_push(&trial->tids, thread.tid);
        vec_push(&trial->threads,
                 (struct trial_thread){ thread.tid, frozen->items[i].was_running, true, false });
    }
    for (size_t i = 0; i < frozen->count; i++)
        TRY(restore_thread(trial->tids.items[i], &frozen->items[i]));
    return NULL;
}

// From the top, as the first CPU tends to take the interrupts.
static void pin_threads(struct trial *trial)
{
    int needed = 0;
    vec_foreach (thread, &trial->threads)
        needed += thread->is_at_work;
    trial->spare_cpus = trial->own_cpus;
    int cpu = CPU_SETSIZE - 1;
    vec_foreach (thread, &trial->threads) {
        cpu_set_t cpus = trial->own_cpus;
        if (thread->is_at_work && needed <= CPU_COUNT(&trial->own_cpus)) {
            while (!CPU_ISSET((size_t)cpu, &trial->spare_cpus))
                cpu--;
            CPU_CLR((size_t)cpu, &trial->spare_cpus);
            CPU_ZERO(&cpus);
            CPU_SET((size_t)cpu, &cpus);
        }
        sched_setaffinity(thread->tid, sizeof cpus, &cpus);
    }
}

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
    TRY(build_threads(trial));
    trial_map_files(trial);
    TRY(trial_confine(trial));
    pin_threads(trial);
    vec_foreach (input, &snapshot->inputs)
        vec_push(&trial->inputs, (struct trial_input){ input, input->offset });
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
        wait_reap_killed(pid);
        struct injector copy = trial->snapshot->copy;
        clone_reap(&copy, pid);
    }
    sched_setaffinity(0, sizeof trial->own_cpus, &trial->own_cpus);
    vec_foreach (area, &trial->areas)
        munmap(area->bytes, area->size);
    vec_deinit(&trial->areas);
    vec_deinit(&trial->inputs);
    vec_deinit(&trial->changed_files);
    vec_deinit(&trial->threads);
    vec_deinit(&trial->tids);
    free(trial);
}

pid_t trial_pid(const struct trial *trial)
{
    return trial->leader.tid;
}

const struct pid_vec *trial_tids(const struct trial *trial)
{
    return &trial->tids;
}

long trial_call(struct trial *trial, long number, const uint64_t arguments[6])
{
    struct injector *leader = &trial->leader;
    if (!tracee_get_regs(leader->tid, &leader->regs) ||
        !tracee_set_signal_mask(leader->tid, UINT64_MAX))
        return -1;
    long result = injector_call(leader, number, arguments);
    int errnum = errno;
    tracee_set_regs(leader->tid, &leader->regs);
    errno = errnum;
    return result;
}

static void conclude(struct trial *trial, struct trial_outcome outcome)
{
    if (trial->outcome.state == TRIAL_RUNNING)
        trial->outcome = outcome;
}

static bool can_work_go_on(const struct trial *trial)
{
    vec_foreach (thread, &trial->threads) {
        if (thread->is_at_work && !thread->is_parked)
            return true;
    }
    return false;
}

static void park(struct trial *trial, struct trial_thread *thread, struct user_regs_struct *regs)
{
    long call = (long)regs->orig_rax;
    regs->rax = regs->orig_rax;
    regs->rip -= SYSCALL_INSTRUCTION_SIZE;
    thread->is_parked = true;
    if (call == SYS_exit_group || !can_work_go_on(trial)) {
        bool is_exit = call == SYS_exit_group || call == SYS_exit;
        conclude(trial, (struct trial_outcome){
                            .state = TRIAL_ENDED, .call = is_exit ? -1 : call, .ip = regs->rip });
    }
}

// The call itself is always skipped.
static void handle_call(struct trial *trial, struct trial_thread *thread)
{
    struct user_regs_struct regs;
    if (!tracee_get_regs(thread->tid, &regs))
        return;
    long result;
    if (regs_are_leaving_call(&regs) && trial_serve_call(trial, &regs, &result))
        regs.rax = (uint64_t)result;
    else
        park(trial, thread, &regs);
    regs.orig_rax = UINT64_MAX;
    tracee_set_regs(thread->tid, &regs);
    if (thread->is_parked || trial->is_stopping)
        ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
    tracee_resume(thread->tid, PTRACE_CONT, 0);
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
    if ((!thread->is_parked && !trial->is_stopping) || has_trap_pending(trial, thread->tid)) {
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
static bool attend(struct trial *trial, struct trial_thread *thread)
{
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
        handle_call(trial, thread);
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
    vec_foreach (thread, &trial->threads) {
        if (!thread->is_stopped)
            has_news |= attend(trial, thread);
        is_running |= !thread->is_stopped;
    }
    bool must_stop = trial->outcome.state != TRIAL_RUNNING || trial->has_hit_breakpoint;
    if (!is_running || (must_stop && !trial->is_stopping))
        return WAIT_DONE;
    return has_news ? WAIT_AGAIN : WAIT_SLEEP;
}

void trial_resume(struct trial *trial)
{
    if (trial->outcome.state != TRIAL_RUNNING)
        return;
    if (CPU_COUNT(&trial->spare_cpus))
        sched_setaffinity(0, sizeof trial->spare_cpus, &trial->spare_cpus);
    trial->is_stopping = trial->has_hit_breakpoint = false;
    vec_foreach (thread, &trial->threads) {
        if (thread->is_stopped && !thread->is_parked) {
            thread->is_stopped = false;
            tracee_resume(thread->tid, PTRACE_CONT, 0);
        }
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

void trial_unpin(struct trial *trial)
{
    sched_setaffinity(0, sizeof trial->own_cpus, &trial->own_cpus);
    vec_foreach (tid, &trial->tids)
        sched_setaffinity(*tid, sizeof trial->own_cpus, &trial->own_cpus);
}

static const char *name_of_call(long number)
{
#define CALL(name) [SYS_##name] = #name
    static const char *const names[] = {
        CALL(read),   CALL(readv),   CALL(pread64),    CALL(lseek),      CALL(open),   CALL(openat),
        CALL(close),  CALL(fstat),   CALL(newfstatat), CALL(mmap),       CALL(ioctl),  CALL(fcntl),
        CALL(poll),   CALL(ppoll),   CALL(pselect6),   CALL(epoll_wait), CALL(clone),  CALL(clone3),
        CALL(vfork),  CALL(execve),  CALL(wait4),      CALL(kill),       CALL(tgkill), CALL(socket),
        CALL(sendto), CALL(sendmsg), CALL(recvfrom),   CALL(recvmsg),    CALL(unlink), CALL(flock),
    };
#undef CALL
    return (size_t)number < ARRAY_SIZE(names) ? names[number] : NULL;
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
    const char *name = name_of_call(outcome.call);
    return name ? xasprintf("it came to the system call %s", name)
                : xasprintf("it came to system call %ld", outcome.call);
}
