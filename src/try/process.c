#include "try/process.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "target/inheritance.h"
#include "target/procfs.h"
#include "target/program.h"
#include "target/tree.h"

#define GRACE_NS NS_PER_S

// A process whose first thread did this much of its work has had no others to speak of.
#define LONE_THREAD_SHARE 0.98

// What an intercepted call costs its caller beyond payoff's own work: two switches of context.
#define SWITCH_NS (10 * NS_PER_US)

struct process {
    pid_t pid;
    int listener;
    uint64_t start_time;
    uint64_t queue_time;    // of payoff, before it started
    unsigned continuations; // likewise
    intercept_handler *handler;
    void *context;
    bool ends_gently;
    uint64_t calls;
    uint64_t serving_time; // payoff's CPU time in answering them
};

struct launcher {
    int signals;
    sigset_t former_mask;
    bool is_interrupted;
    unsigned continuations;
    VEC(struct process) processes;
    struct pid_vec inherited; // children of the shell that became payoff, such as >(tee log)
};

struct error *launcher_create(struct launcher **result)
{
    static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE };
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGCHLD);
    sigaddset(&held, SIGCONT);
    array_foreach (number, endings) {
        struct sigaction action;
        if (sigaction(*number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, *number);
    }
    int signals = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        return error_errno("cannot wait for signals");
    *result = new_object(struct launcher);
    (*result)->signals = signals;
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &held, &(*result)->former_mask);
    tree_add_children(getpid(), &(*result)->inherited);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return NULL;
}

void launcher_destroy(struct launcher *launcher)
{
    while (launcher->processes.count)
        launcher_wait(launcher, 0);
    launcher_is_interrupted(launcher);
    close(launcher->signals);
    sigprocmask(SIG_SETMASK, &launcher->former_mask, NULL);
    vec_deinit(&launcher->processes);
    vec_deinit(&launcher->inherited);
    free(launcher);
}

bool launcher_is_interrupted(struct launcher *launcher)
{
    for (struct signalfd_siginfo info; read(launcher->signals, &info, sizeof info) > 0;) {
        if (info.ssi_signo == SIGCONT)
            launcher->continuations++;
        else if (info.ssi_signo != SIGCHLD)
            launcher->is_interrupted = true;
    }
    return launcher->is_interrupted;
}

size_t launcher_count(const struct launcher *launcher)
{
    return launcher->processes.count;
}

// What a child tells payoff just before its exec: an errno, or else its listener. The run is timed
// from then, since forking payoff is no part of it.
struct handover {
    struct {
        uint64_t time;
        int errnum;
    } report;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static void handover_init(struct handover *handover)
{
    *handover = (struct handover){ .data = { &handover->report, sizeof handover->report } };
    handover->message = (struct msghdr){ .msg_iov = &handover->data,
                                         .msg_iovlen = 1,
                                         .msg_control = handover->control,
                                         .msg_controllen = sizeof handover->control };
}

static bool send_listener(int channel, int listener)
{
    struct handover handover;
    int errnum = errno;
    handover_init(&handover);
    handover.report.time = clock_now();
    if (listener < 0) {
        handover.report.errnum = errnum;
        handover.message.msg_controllen = 0;
    } else {
        struct cmsghdr *header = CMSG_FIRSTHDR(&handover.message);
        *header = (struct cmsghdr){ CMSG_LEN(sizeof listener), SOL_SOCKET, SCM_RIGHTS };
        memcpy(CMSG_DATA(header), &listener, sizeof listener);
    }
    return sendmsg(channel, &handover.message, 0) > 0 && listener >= 0;
}

static int receive_listener(int channel, uint64_t *start_time)
{
    struct handover handover;
    handover_init(&handover);
    int listener = -1;
    if (recvmsg(channel, &handover.message, MSG_CMSG_CLOEXEC) > 0 && !handover.report.errnum)
        memcpy(&listener, CMSG_DATA(CMSG_FIRSTHDR(&handover.message)), sizeof listener);
    *start_time = handover.report.time;
    errno = handover.report.errnum ?: ECHILD;
    return listener;
}

static char **null_terminated(const struct string_vec *strings)
{
    char **array = new_array(char *, strings->count + 1);
    for (size_t i = 0; i < strings->count; i++)
        array[i] = (char *)strings->items[i];
    return array;
}

static _Noreturn void become(const struct launch *launch, const int streams[3], int channel)
{
    inheritance_restore();
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(streams[fd], fd);
    // A descriptor that payoff inherited may lead to a file of the user's.
    vec_foreach (file, inheritance_files()) {
        if (file->fd > STDERR_FILENO)
            close(file->fd);
    }
    // A core file would take long to write, and be thrown away.
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    if (!send_listener(channel, intercept_install(launch->level)))
        _exit(EXIT_PAYOFF_FAILED);

    char **argv = null_terminated(launch->argv);
    environ = null_terminated(launch->env);
    if (chdir(launch->folder) == 0)
        execvp(launch->path ?: argv[0], argv);
    int errnum = errno;
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", argv[0], strerror(errnum));
    _exit(errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static struct error *explain_refusal(pid_t pid)
{
    struct error *error = error_errno("cannot watch which files a process writes: seccomp");
    waitpid(pid, NULL, 0);
    return error_advise(error, "That keeps your files safe, so nothing was run. It takes seccomp "
                               "filters and, before Linux 5.5, permission to use ptrace");
}

// Zeroed on a kernel that keeps no such figures.
static struct task_schedule schedule_of(pid_t pid)
{
    AUTO_FD int fd = procfs_open(pid, 0, "schedstat");
    struct task_schedule schedule;
    return fd >= 0 && procfs_schedule_from(fd, &schedule) ? schedule : (struct task_schedule){ 0 };
}

struct error *launcher_start(struct launcher *launcher, const struct launch *launch)
{
    const int appending = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
    AUTO_FD int input = open(launch->input ?: "/dev/null", O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return error_errno("cannot read %s", launch->input);
    AUTO_FD int output = open(launch->output, appending, 0600);
    AUTO_FD int errors = open(launch->errors ?: launch->output, appending, 0600);
    int pair[2];
    if (output < 0 || errors < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno("cannot create %s", launch->output);
    AUTO_FD int channel = pair[0];

    launcher_is_interrupted(launcher);
    uint64_t queue_time = schedule_of(getpid()).queue_time;
    pid_t pid = fork();
    if (pid == 0)
        become(launch, (int[]){ input, output, errors }, pair[1]);
    close(pair[1]);
    if (pid < 0)
        return error_errno("cannot start %s", launch->argv->items[0]);
    uint64_t start_time;
    int listener = receive_listener(channel, &start_time);
    if (listener < 0)
        return explain_refusal(pid);
    vec_push(&launcher->processes,
             (struct process){ pid, listener, start_time, queue_time, launcher->continuations,
                               launch->handler, launch->context,
                               .ends_gently = launch->ends_gently });
    return NULL;
}

static bool has_ended(const struct process *process)
{
    siginfo_t info = { 0 };
    return waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

static void answer(struct process *process)
{
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    intercept_serve(process->listener, process->handler, process->context);
    process->serving_time += clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    process->calls++;
}

// Answers calls until a signal comes, or the deadline.
static void serve(struct launcher *launcher, uint64_t deadline)
{
    AUTO_VEC VEC(struct pollfd) fds = { 0 };
    vec_foreach (process, &launcher->processes)
        vec_push(&fds, (struct pollfd){ process->listener, .events = POLLIN });
    vec_push(&fds, (struct pollfd){ launcher->signals, .events = POLLIN });
    for (uint64_t now; !vec_last(&fds)->revents && (now = clock_now()) < deadline;) {
        struct timespec left = ns_to_timespec(MIN(deadline - now, NS_PER_S));
        ppoll(fds.items, fds.count, &left, NULL);
        for (size_t i = 0; i < launcher->processes.count; i++) {
            if (fds.items[i].revents & POLLIN)
                answer(&launcher->processes.items[i]);
            else if (fds.items[i].revents)
                fds.items[i].fd = -1;
        }
    }
}

// Nothing that payoff starts is in payoff's own session.
static bool is_stray(const struct launcher *launcher, pid_t child)
{
    vec_foreach (inherited, &launcher->inherited) {
        if (child == *inherited)
            return false;
    }
    return getsid(child) != getsid(0);
}

// A descendant that left its group comes to payoff when its parent dies.
static void end_strays(const struct launcher *launcher)
{
    for (bool has_found = true; has_found;) {
        AUTO_VEC struct pid_vec children = { 0 };
        tree_add_children(getpid(), &children);
        has_found = false;
        vec_foreach (child, &children) {
            if (!is_stray(launcher, *child))
                continue;
            kill(*child, SIGKILL);
            waitpid(*child, NULL, __WALL);
            has_found = true;
        }
    }
}

static void ask_to_end(struct launcher *launcher, const struct process *process)
{
    kill(-process->pid, SIGTERM);
    for (uint64_t deadline = clock_now() + GRACE_NS; clock_now() < deadline;) {
        serve(launcher, deadline);
        launcher_is_interrupted(launcher);
        if (has_ended(process))
            return;
    }
}

static void discount_waits(const struct process *process, struct task_schedule first_thread,
                           uint64_t own_queue_time, struct outcome *outcome)
{
    double waits = ns_to_seconds(own_queue_time + first_thread.queue_time + process->serving_time);
    bool is_alone = ns_to_seconds(first_thread.cpu_time) > LONE_THREAD_SHARE * outcome->cpu_seconds;
    outcome->own_seconds = is_alone ? fmax(outcome->seconds - waits, outcome->cpu_seconds) : NAN;
    outcome->overhead =
        ns_to_seconds(process->calls * SWITCH_NS + (is_alone ? 0 : process->serving_time));
}

static struct outcome finish(struct launcher *launcher, struct process *process, enum ending ending)
{
    struct outcome outcome = {
        .ending = ending,
        .seconds = ns_to_seconds(clock_now() - process->start_time),
        .was_suspended = process->continuations != launcher->continuations,
        .context = process->context,
    };
    // The process also waits whenever payoff does, to be answered or to be seen to have ended.
    uint64_t queue_time = schedule_of(getpid()).queue_time - process->queue_time;
    struct task_schedule first = schedule_of(process->pid);
    if (ending != ENDED_BY_ITSELF && process->ends_gently)
        ask_to_end(launcher, process);
    kill(-process->pid, SIGKILL);
    close(process->listener);
    int status = 0;
    struct rusage usage = { 0 };
    wait4(process->pid, &status, 0, &usage);
    outcome.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    outcome.cpu_seconds =
        ns_to_seconds(timeval_to_ns(usage.ru_utime) + timeval_to_ns(usage.ru_stime));
    discount_waits(process, first, queue_time, &outcome);
    *process = vec_pop(&launcher->processes);
    if (!launcher->processes.count)
        end_strays(launcher);
    return outcome;
}

struct outcome launcher_wait(struct launcher *launcher, uint64_t deadline)
{
    for (;;) {
        if (launcher_is_interrupted(launcher))
            return finish(launcher, launcher->processes.items, ENDED_BY_USER);
        vec_foreach (process, &launcher->processes) {
            if (has_ended(process))
                return finish(launcher, process, ENDED_BY_ITSELF);
        }
        if (clock_now() >= deadline)
            return finish(launcher, launcher->processes.items, ENDED_BY_DEADLINE);
        serve(launcher, deadline);
    }
}

struct error *launcher_run(struct launcher *launcher, const struct launch *launch,
                           uint64_t deadline, struct outcome *outcome)
{
    TRY(launcher_start(launcher, launch));
    *outcome = launcher_wait(launcher, deadline);
    return NULL;
}

char *outcome_describe(const struct outcome *outcome)
{
    if (outcome->ending != ENDED_BY_ITSELF)
        return xasprintf("had not ended after %.1f s, and was stopped", outcome->seconds);
    const char *name = outcome->status > 128 ? sigabbrev_np(outcome->status - 128) : NULL;
    return name ? xasprintf("was killed by SIG%s", name)
                : xasprintf("ended with status %d", outcome->status);
}
