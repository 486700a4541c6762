#include "target/traceme.h"

#include <signal.h>
#include <sys/syscall.h>

#include "target/procfs.h"
#include "target/tracee.h"
#include "target/wait.h"

static bool is_thread_of(pid_t program, pid_t tid)
{
    uint64_t process;
    return procfs_status_field(tid, 0, "Tgid", 10, &process) && (pid_t)process == program;
}

// The kernel sends SIGTRAP after a traced exec. It is meant for the tracer, and would be fatal.
static bool is_exec_trap(pid_t tid, int signal)
{
    struct user_regs_struct regs;
    return signal == SIGTRAP && tracee_get_regs(tid, &regs) && regs.rax == 0 &&
           (regs.orig_rax == SYS_execve || regs.orig_rax == SYS_execveat);
}

static bool let_go(pid_t tid, int signal)
{
    wait_consume(tid);
    return tracee_resume(tid, PTRACE_DETACH, is_exec_trap(tid, signal) ? 0 : signal);
}

// Returns whether there was one.
static bool release_next(pid_t program, const struct tracer *tracer)
{
    struct wait_event event = wait_peek(WAIT_ANY);
    pid_t tid = event.tid;
    if (tid <= 0 || (tracer && tracer_may_hold(tracer, program, tid)) ||
        !is_thread_of(program, tid))
        return false;
    if (wait_is_stop(event))
        return let_go(tid, wait_pending_signal(event));
    return tid != program && wait_reap(tid);
}

void traceme_release(pid_t program, const struct tracer *tracer)
{
    while (release_next(program, tracer))
        continue;
}
