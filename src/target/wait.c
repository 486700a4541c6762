#include "target/wait.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/gvisor.h"
#include "target/tracee.h"

#define SYSCALL_TRAP (SIGTRAP | 0x80)

// Another thread of payoff's may take the SIGCHLD, and some changes raise none.
#define LONGEST_SLEEP NS_PER_MS

static enum wait_kind kind_of_stop(int event, int signal)
{
    switch (event) {
    case 0:
        return signal == SYSCALL_TRAP ? WAIT_SYSCALL : WAIT_SIGNAL;
    case PTRACE_EVENT_STOP:
        return signal == SIGTRAP ? WAIT_INTERRUPT : WAIT_GROUP_STOP;
    case PTRACE_EVENT_SECCOMP:
        return WAIT_SECCOMP;
    case PTRACE_EVENT_EXEC:
        return WAIT_EXEC;
    case PTRACE_EVENT_EXIT:
        return WAIT_EXIT;
    default:
        return WAIT_CLONE;
    }
}

// Only the system call itself gives the usage without reaping.
bool wait_for_change(pid_t tid, int flags, siginfo_t *info, struct rusage *usage)
{
    *info = (siginfo_t){ 0 };
    idtype_t type = tid == WAIT_ANY ? P_ALL : P_PID;
    if (TEMP_FAILURE_RETRY(syscall(SYS_waitid, type, tid, info, flags, usage)) < 0)
        return false;
    if (gvisor_is_kernel())
        gvisor_mend_wait(info);
    return true;
}

static struct wait_event peek(pid_t tid, int flags)
{
    siginfo_t info;
    if (!wait_for_change(tid, flags | WEXITED | WSTOPPED | WNOWAIT | __WALL, &info, NULL))
        return (struct wait_event){ .tid = tid, .kind = WAIT_GONE };
    // CLD_STOPPED is for a child that is not traced, and is its parent's business.
    if (!info.si_pid || info.si_code == CLD_STOPPED)
        return (struct wait_event){ .tid = info.si_pid, .kind = WAIT_RUNNING };
    if (info.si_code != CLD_TRAPPED)
        return (struct wait_event){ .tid = info.si_pid, .kind = WAIT_ENDED };
    int signal = info.si_status & 0xff;
    return (struct wait_event){ info.si_pid, kind_of_stop(info.si_status >> 8, signal), signal };
}

struct wait_event wait_peek(pid_t tid)
{
    return peek(tid, WNOHANG);
}

struct awaited {
    pid_t tid;
    struct wait_event event;
};

static enum wait_progress check_awaited(void *context)
{
    struct awaited *awaited = context;
    awaited->event = wait_peek(awaited->tid);
    return awaited->event.kind == WAIT_RUNNING ? WAIT_SLEEP : WAIT_DONE;
}

struct wait_event wait_next(pid_t tid, uint64_t deadline)
{
    if (deadline == WAIT_FOREVER)
        return peek(tid, 0);
    struct awaited awaited = { .tid = tid };
    wait_loop(check_awaited, &awaited, deadline);
    return awaited.event;
}

void wait_consume(pid_t tid)
{
    waitid(P_PID, (id_t)tid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL);
}

bool wait_reap(pid_t tid)
{
    return waitpid(tid, NULL, WNOHANG | __WALL) == tid;
}

void wait_reap_killed(pid_t tid)
{
    while (wait_is_stop(wait_next(tid, WAIT_FOREVER)))
        tracee_resume(tid, PTRACE_CONT, 0);
    wait_reap(tid);
}

bool wait_loop(enum wait_progress (*step)(void *context), void *context, uint64_t deadline)
{
    sigset_t child_signal, former;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child_signal, &former);
    bool was_woken = false;
    enum wait_progress progress;
    for (uint64_t now; (progress = step(context)) != WAIT_DONE && (now = clock_now()) < deadline;) {
        struct timespec timeout = ns_to_timespec(MIN(deadline - now, LONGEST_SLEEP));
        if (progress == WAIT_SLEEP)
            was_woken |= sigtimedwait(&child_signal, NULL, &timeout) == SIGCHLD;
    }
    if (was_woken)
        kill(getpid(), SIGCHLD);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return progress == WAIT_DONE;
}
