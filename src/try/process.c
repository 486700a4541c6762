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

struct process {
    pid_t pid;
    int listener;
    uint64_t start_time;
    uint64_t queue_time;    // of payoff, before it started
    unsigned continuations; // likewise
    intercept_handler *handler;
    void *context;
    bool ends_gently;
};

struct launcher {
    int signals;
    sigset_t former_mask;
    bool is_interrupted;
    unsigned continuations;
    VEC(struct process) processes;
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

// What a child tells payoff before its exec: an errno, or else its listener.
struct handover {
    int errnum;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static void handover_init(struct handover *handover)
{
    *handover = (struct handover){ .data = { &handover->errnum, sizeof handover->errnum } };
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
    if (listener < 0) {
        handover.errnum = errnum;
        handover.message.msg_controllen = 0;
    } else {
        struct cmsghdr *header = CMSG_FIRSTHDR(&handover.message);
        *header = (struct cmsghdr){ CMSG_LEN(sizeof listener), SOL_SOCKET, SCM_RIGHTS };
        memcpy(CMSG_DATA(header), &listener, sizeof listener);
    }
    return sendmsg(channel, &handover.message, 0) > 0 && listener >= 0;
}

static int receive_listener(int channel)
{
    struct handover handover;
    handover_init(&handover);
    int listener = -1;
    if (recvmsg(channel, &handover.message, MSG_CMSG_CLOEXEC) > 0 && !handover.errnum)
        memcpy(&listener, CMSG_DATA(CMSG_FIRSTHDR(&handover.message)), sizeof listener);
    errno = handover.errnum ?: ECHILD;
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
    return error_advise(error, "That keeps your files safe, so nothing was run. It takes Linux 5.5 "
                               "or later, and a container that allows seccomp filters");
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
    uint64_t start_time = clock_now();
    pid_t pid = fork();
    if (pid == 0)
        become(launch, (int[]){ input, output, errors }, pair[1]);
    close(pair[1]);
    if (pid < 0)
        return error_errno("cannot start %s", launch->argv->items[0]);
    int listener = receive_listener(channel);
    if (listener < 0)
        return explain_refusal(pid);
    vec_push(&launcher->processes,
             (struct process){ pid, listener, start_time, queue_time, launcher->continuations,
                               launch->handler, launch->context, launch->ends_gently });
    return NULL;
}

static bool has_ended(const struct process *process)
{
    siginfo_t info = { 0 };
    return waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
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
            const struct process *process = &launcher->processes.items[i];
            if (fds.items[i].revents & POLLIN)
                intercept_serve(process->listener, process->handler, process->context);
            else if (fds.items[i].revents)
                fds.items[i].fd = -1;
        }
    }
}

// A descendant that left its group comes to payoff when its parent dies.
static void end_strays(void)
{
    for (;;) {
        AUTO_VEC struct pid_vec children = { 0 };
        tree_add_children(getpid(), &children);
        if (!children.count)
            return;
        vec_foreach (child, &children) {
            kill(*child, SIGKILL);
            waitpid(*child, NULL, __WALL);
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
    outcome.own_seconds = NAN;
    if (ns_to_seconds(first.cpu_time) > LONE_THREAD_SHARE * outcome.cpu_seconds)
        outcome.own_seconds = fmax(outcome.seconds - ns_to_seconds(queue_time + first.queue_time),
                                   outcome.cpu_seconds);
    *process = vec_pop(&launcher->processes);
    if (!launcher->processes.count)
        end_strays();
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
