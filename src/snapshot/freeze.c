#include "snapshot/freeze.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "target/memory.h"
#include "target/restart.h"
#include "target/tracee.h"
#include "target/wait.h"

#define STOP_PATIENCE (200 * NS_PER_MS)
#define LARGEST_XSTATE (16 * KIB)
#define PF_IO_WORKER 0x10
#define GET_RSEQ_CONFIGURATION 0x420f

static bool is_wait_for_child(long call)
{
    return call == SYS_wait4 || call == SYS_waitid;
}

static bool is_worth_stopping(const struct freeze *freeze, pid_t tid)
{
    pid_t pid = freeze->pid;
    char text[32] = "";
    AUTO_FD int fd = procfs_open(pid, tid, "syscall");
    if (read(fd, text, sizeof text - 1) <= 0)
        return tid == pid; // so that a refusal is heard of
    struct task_stat stat;
    if (!procfs_stat(pid, tid, &stat) || !stat.code_start || stat.flags & PF_IO_WORKER)
        return false;
    long call = text[0] == 'r' ? -1 : strtol(text, NULL, 10); // "running"
    return freeze->is_of_waiters ? is_wait_for_child(call) : call == -1 || call == SYS_futex;
}

static int interrupt_all(struct freeze *freeze, struct pid_vec *stopping)
{
    AUTO_VEC struct pid_vec tids = { 0 };
    procfs_threads(freeze->pid, &tids);
    vec_foreach (tid, &tids) {
        if (!is_worth_stopping(freeze, *tid))
            continue;
        int errnum = tracer_interrupt(freeze->tracer, freeze->pid, *tid);
        if (errnum)
            return errnum == ESRCH ? EBUSY : errnum;
        vec_push(stopping, *tid);
    }
    return 0;
}

// The stop is only peeked at, and so left for the tracer. Any other than ours spoils the moment.
static bool await_stop(pid_t tid, uint64_t deadline)
{
    return wait_next(tid, deadline).kind == WAIT_INTERRUPT;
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

bool regs_rewind_broken_call(struct user_regs_struct *regs)
{
    bool was_broken = regs_are_leaving_call(regs) && result_is_interruption((long)regs->rax);
    if (was_broken) {
        regs->rax = regs->orig_rax;
        regs->rip -= SYSCALL_INSTRUCTION_SIZE;
    }
    regs->orig_rax = UINT64_MAX;
    return was_broken;
}

static bool save_thread(struct freeze *freeze, pid_t tid)
{
    struct frozen_thread *thread = vec_push(&freeze->threads, (struct frozen_thread){ .tid = tid });
    vec_resize(&thread->xstate, LARGEST_XSTATE);
    struct iovec xstate = { thread->xstate.items, thread->xstate.count };
    if (!tracee_get_regs(tid, &thread->regs) || !regs_are_64_bit(&thread->regs) ||
        ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &xstate) < 0)
        return false;
    thread->xstate.count = xstate.iov_len;
    long call = (long)thread->regs.orig_rax;
    if (freeze->is_of_waiters ? is_wait_for_child(call)
                              : call < 0 && !is_in_restartable_sequence(tid, thread->regs.rip))
        vec_push(&freeze->injectable, tid);
    thread->was_running = !regs_rewind_broken_call(&thread->regs);
    return true;
}

int freeze_begin(struct freeze *freeze)
{
    AUTO_VEC struct pid_vec stopping = { 0 };
    int errnum = interrupt_all(freeze, &stopping);
    if (errnum)
        return errnum;
    uint64_t deadline = clock_now() + STOP_PATIENCE;
    vec_foreach (tid, &stopping) {
        if (!await_stop(*tid, deadline) || !save_thread(freeze, *tid))
            return EBUSY;
    }
    return freeze->injectable.count ? 0 : EBUSY;
}

void freeze_deinit(struct freeze *freeze)
{
    frozen_threads_deinit(&freeze->threads);
    vec_deinit(&freeze->injectable);
}

void freeze_end_injection(struct injector *injector)
{
    if (!injector->tid)
        return;
    pid_t tid = injector->tid;
    injector_deinit(injector);
    injector->tid = 0;
    // The injection used up its stop. It stops again before it runs an instruction.
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    tracee_resume(tid, PTRACE_CONT, 0);
    await_stop(tid, clock_now() + STOP_PATIENCE);
}
