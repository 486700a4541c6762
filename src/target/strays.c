#include "target/strays.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target/procfs.h"
#include "target/tracee.h"

static bool is_thread_of(pid_t program, pid_t tid)
{
    uint64_t process;
    return procfs_status_field(tid, 0, "Tgid", 10, &process) && (pid_t)process == program;
}

// The kernel sends SIGTRAP after a traced exec. It is meant for the tracer, and would be fatal.
static bool is_exec_trap(pid_t tid, int status)
{
    struct user_regs_struct regs;
    return status == SIGTRAP && tracee_get_regs(tid, &regs) && regs.rax == 0 &&
           (regs.orig_rax == SYS_execve || regs.orig_rax == SYS_execveat);
}

static bool let_go(pid_t tid, int status)
{
    waitid(P_PID, (id_t)tid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL);
    bool is_signal = status < NSIG && !is_exec_trap(tid, status);
    return tracee_resume(tid, PTRACE_DETACH, is_signal ? status : 0);
}

// Returns whether there was one.
static bool release_next(pid_t program, const struct tracer *tracer)
{
    siginfo_t info = { 0 };
    waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL);
    pid_t tid = info.si_pid;
    if (!tid || (tracer && tracer_may_hold(tracer, program, tid)) || !is_thread_of(program, tid))
        return false;
    if (info.si_code == CLD_TRAPPED)
        return let_go(tid, info.si_status);
    return tid != program && waitpid(tid, NULL, WNOHANG | __WALL) == tid;
}

void strays_release(pid_t program, const struct tracer *tracer)
{
    while (release_next(program, tracer))
        continue;
}
