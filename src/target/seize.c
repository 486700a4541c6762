#include "target/seize.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "target/privilege.h"
#include "target/procfs.h"

#define PATIENCE (10 * NS_PER_MS)
#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"

int seize(pid_t tid, unsigned options)
{
    return ptrace(PTRACE_SEIZE, tid, NULL, (unsigned long)options) < 0 ? errno : 0;
}

// The kernel restarts an interrupted attach whatever the handler's flags, so only a jump leaves it.
static struct {
    pid_t owner; // a fork does not inherit the timer
    timer_t timer;
    volatile sig_atomic_t is_armed;
    sigjmp_buf escape;
} watchdog;

static void on_watchdog(int number UNUSED)
{
    if (watchdog.is_armed)
        siglongjmp(watchdog.escape, 1);
}

static bool prepare_watchdog(void)
{
    if (watchdog.owner == getpid())
        return true;
    struct sigaction action = { .sa_handler = on_watchdog, .sa_flags = SA_NODEFER | SA_RESTART };
    sigaction(SIGURG, &action, NULL);
    sigaddset(&action.sa_mask, SIGURG);
    pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, NULL);
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG };
    if (timer_create(CLOCK_MONOTONIC, &event, &watchdog.timer) < 0)
        return false;
    watchdog.owner = getpid();
    return true;
}

static void set_watchdog(uint64_t period)
{
    struct timespec time = ns_to_timespec(period);
    watchdog.is_armed = period != 0;
    timer_settime(watchdog.timer, 0, &(struct itimerspec){ time, time }, NULL);
}

int seize_another(pid_t tid, unsigned options)
{
    if (!prepare_watchdog())
        return EBUSY;
    if (sigsetjmp(watchdog.escape, 0)) {
        set_watchdog(0);
        // The attach may have got through just before: only then can we interrupt the thread.
        return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 ? 0 : EBUSY;
    }
    set_watchdog(PATIENCE);
    int errnum = seize(tid, options);
    set_watchdog(0);
    return errnum;
}

pid_t seize_find_tracer(pid_t pid, pid_t tid)
{
    uint64_t tracer = 0;
    procfs_status_field(pid, tid, "TracerPid", 10, &tracer);
    return (pid_t)tracer;
}

bool seize_is_by_agent(pid_t pid, pid_t tid)
{
    pid_t tracer = seize_find_tracer(pid, tid);
    struct task_stat stat;
    return tracer && procfs_stat(tracer, 0, &stat) && text_equal(stat.name, AGENT_NAME);
}

// No process has the id 0, so any answer but that one comes from a filter.
static bool is_call_filtered(void)
{
    return seize(0, 0) != ESRCH;
}

static struct error *explain_tracer(pid_t tracer)
{
    if (tracer == getpid())
        return error_new("it asked its parent to trace it. Use the perf sampler");
    struct task_stat stat = { .name = "another process" };
    procfs_stat(tracer, 0, &stat);
    return error_new("%s (pid %d) is tracing it already. Run it outside that tool", stat.name,
                     tracer);
}

static bool is_guarded(pid_t pid, pid_t tid)
{
    struct task_stat stat;
    return procfs_stat(pid, tid, &stat) && !stat.stack_start;
}

struct error *seize_explain(pid_t pid, pid_t tid, int errnum)
{
    pid_t tracer = seize_find_tracer(pid, tid);
    long scope = 0;
    file_read_integer(YAMA_SCOPE, &scope);
    if (is_call_filtered())
        return error_new("a seccomp filter refuses ptrace. Allow that call; for a container, start "
                         "it with --cap-add SYS_PTRACE");
    if (tracer)
        return explain_tracer(tracer);
    if (scope >= 3)
        return error_new("kernel.yama.ptrace_scope is %ld, which forbids ptrace until the next "
                         "boot. Boot with it set to 1",
                         scope);
    if (scope == 2)
        return privilege_advise(
            error_new("kernel.yama.ptrace_scope is 2, which keeps ptrace for privileged users"),
            "SYS_PTRACE", "kernel.yama.ptrace_scope=1");
    if (is_guarded(pid, tid))
        return error_new("it is setuid, belongs to another user or has forbidden tracing. Only "
                         "root can sample it");
    if (scope == 1)
        return privilege_advise(
            error_new(
                "kernel.yama.ptrace_scope is 1, which allows tracing one's own descendants only"),
            "SYS_PTRACE", "kernel.yama.ptrace_scope=0");
    return error_new("ptrace fails (%s), probably by a rule of SELinux or AppArmor. Look for the "
                     "denial in the audit log",
                     strerror(errnum));
}

struct error *seize_probe(void)
{
    if (is_call_filtered())
        return seize_explain(getpid(), 0, errno);
    pid_t payoff = getpid();
    pid_t child = fork();
    if (child < 0)
        return error_errno("cannot fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == payoff)
            pause();
        _exit(0);
    }
    int errnum = seize(child, 0);
    struct error *error = errnum ? seize_explain(child, 0, errnum) : NULL;
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL));
    return error;
}

struct error *seize_check(pid_t pid)
{
    pid_t tracer = seize_find_tracer(pid, 0);
    if (tracer && !seize_is_by_agent(pid, 0))
        return explain_tracer(tracer);
    AUTO_FD int memory = procfs_open(pid, 0, "mem"); // which takes the same permission
    return memory < 0 && errno != ESRCH ? seize_explain(pid, 0, errno) : NULL;
}
