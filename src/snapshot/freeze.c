#include "snapshot/freeze.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "target/memory.h"
#include "target/restart.h"
#include "target/tracee.h"

#define LARGEST_XSTATE (16 * KIB)
#define PF_IO_WORKER 0x10
#define GET_RSEQ_CONFIGURATION 0x420f

#define RUNNING (-1)

// The kernel restarts these after a stop with what is left of their time, and nothing shows.
static const long sleeps[] = {
    SYS_wait4, SYS_waitid,    SYS_pause,           SYS_rt_sigsuspend,
    SYS_poll,  SYS_ppoll,     SYS_select,          SYS_pselect6,
    SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall,
};

static bool is_sleep(long call)
{
    array_foreach (sleep, sleeps) {
        if (*sleep == call)
            return true;
    }
    return false;
}

// Only a socket's read may have a time limit, which would start again.
static bool is_pipe_read(pid_t pid, const struct task_syscall *call)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", pid, (int)call->first_argument);
    struct stat status;
    return call->number == SYS_read && stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

static bool is_worth_stopping(const struct freeze *freeze, pid_t tid, long *number)
{
    AUTO_FD int fd = procfs_open(freeze->pid, tid, "syscall");
    struct task_syscall call;
    struct task_stat stat;
    *number = RUNNING;
    if (!procfs_syscall_from(fd, &call))
        return tid == freeze->pid; // so that a refusal is heard of
    if (!procfs_stat(freeze->pid, tid, &stat) || !stat.code_start || stat.flags & PF_IO_WORKER)
        return false;
    if (call.is_running || call.number < 0)
        return true;
    *number = call.number;
    return freeze->scope != FREEZE_RUNNING &&
           (is_sleep(call.number) || is_pipe_read(freeze->pid, &call));
}

// All are chosen before the first is stopped, to keep the pause short.
static void choose_threads(const struct freeze *freeze, struct pid_vec *chosen)
{
    AUTO_VEC struct pid_vec tids = { 0 };
    procfs_threads(freeze->pid, &tids);
    vec_foreach (tid, &tids) {
        long call;
        if (!is_worth_stopping(freeze, *tid, &call) ||
            (freeze->scope == FREEZE_ONE && call == SYS_restart_syscall))
            continue;
        vec_push(chosen, *tid);
        if (freeze->scope == FREEZE_ONE)
            return;
    }
}

// The kernel must abort such a sequence when the thread goes on, and would not after an injection.
static bool is_in_restartable_sequence(pid_t tid, uint64_t ip)
{
    struct {
        uint64_t area;
        uint32_t size, signature, flags, padding;
    } configuration = { 0 };
    struct {
        uint64_t version, start, size;
    } sequence = { 0 };
    uint64_t pointer = 0;
    syscall(SYS_ptrace, GET_RSEQ_CONFIGURATION, tid, sizeof configuration, &configuration);
    if (configuration.area)
        memory_read(tid, configuration.area + sizeof(uint64_t), &pointer, sizeof pointer);
    if (pointer)
        memory_read(tid, pointer, &sequence, sizeof sequence);
    return ip - sequence.start < sequence.size;
}

static bool save_thread(struct freeze *freeze, pid_t tid, const struct user_regs_struct *regs)
{
    struct frozen_thread *thread =
        vec_push(&freeze->threads, (struct frozen_thread){ .tid = tid, .regs = *regs });
    thread->was_running = !regs_rewind_broken_call(&thread->regs);
    vec_resize(&thread->xstate, LARGEST_XSTATE);
    struct iovec xstate = { thread->xstate.items, thread->xstate.count };
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &xstate) < 0)
        return false;
    thread->xstate.count = xstate.iov_len;
    return true;
}

// The stop is only peeked at, and so left for the tracer. Any other than ours spoils the moment.
static bool await_thread(struct freeze *freeze, pid_t tid, uint64_t deadline)
{
    struct user_regs_struct regs;
    if (!tracer_await(freeze->tracer, tid, deadline, &regs) || !regs_are_64_bit(&regs))
        return false;
    long call = (long)regs.orig_rax;
    bool is_asleep = restart_is_pending(&regs);
    if (call < 0 ? !is_in_restartable_sequence(tid, regs.rip)
                 : freeze->scope == FREEZE_ONE && is_asleep && call != SYS_restart_syscall)
        vec_push(&freeze->injectable, tid);
    return freeze->scope != FREEZE_ALL || (is_asleep && call != SYS_futex) ||
           save_thread(freeze, tid, &regs);
}

int freeze_begin(struct freeze *freeze, uint64_t patience)
{
    AUTO_VEC struct pid_vec tids = { 0 };
    choose_threads(freeze, &tids);
    freeze->start_time = clock_now();
    uint64_t deadline = freeze->start_time + patience;
    vec_foreach (tid, &tids) {
        if (tid > tids.items && clock_now() >= deadline)
            return EBUSY;
        int errnum = tracer_interrupt(freeze->tracer, freeze->pid, *tid);
        if (errnum)
            return errnum == ESRCH ? EBUSY : errnum;
    }
    vec_foreach (tid, &tids) {
        if (!await_thread(freeze, *tid, deadline))
            return EBUSY;
    }
    return tids.count ? 0 : EBUSY;
}

void freeze_deinit(struct freeze *freeze)
{
    frozen_threads_deinit(&freeze->threads);
    vec_deinit(&freeze->injectable);
}
