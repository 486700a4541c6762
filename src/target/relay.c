#include "target/relay.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/procfs.h"
#include "target/signal_listener.h"
#include "target/tree.h"
#include "target/wait.h"

// payoff has handlers for these. Any other fault of its own kills it, blocked or not.
static const int own_signals[] = { SIGBUS, SIGURG };

struct relay {
    int signals;
    sigset_t former_mask;
    bool is_finished;
    bool has_stopped; // payoff stopped with the program, and has not yet read its own SIGCONT
    struct signal_listener listener;
};

struct error *relay_create(struct relay **result)
{
    sigset_t taken;
    sigfillset(&taken);
    array_foreach (number, own_signals)
        sigdelset(&taken, *number);
    int signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        return error_errno("cannot watch for signals");

    struct relay *relay = new_object(struct relay);
    relay->signals = signals;
    signal(SIGCHLD, SIG_DFL); // were it ignored, the program's status would be thrown away
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &taken, &relay->former_mask);
    struct error *error = signal_listener_init(&relay->listener);
    if (error)
        relay_destroy(relay);
    else
        *result = relay;
    return error;
}

void relay_destroy(struct relay *relay)
{
    relay_finish(relay);
    close(relay->signals);
    free(relay);
}

static bool next_signal(struct relay *relay, struct signalfd_siginfo *info)
{
    return read(relay->signals, info, sizeof *info) == sizeof *info;
}

void relay_finish(struct relay *relay)
{
    if (relay->is_finished)
        return;
    relay->is_finished = true;
    signal_listener_deinit(&relay->listener);
    for (struct signalfd_siginfo info; next_signal(relay, &info);)
        continue;
    pthread_sigmask(SIG_SETMASK, &relay->former_mask, NULL);
    AUTO_FD int always_readable = eventfd(1, EFD_CLOEXEC);
    dup3(always_readable, relay->signals, O_CLOEXEC);
}

int relay_fd(const struct relay *relay)
{
    return relay->signals;
}

// Without payoff the program would have led the group, and its setpgid() would have changed
// nothing. So the group that it made instead is owed what is sent to payoff's.
static bool has_left_our_lead(pid_t program)
{
    return getpgrp() == getpid() && getpgid(program) == program && getsid(program) == getsid(0);
}

static bool has_changed_state(pid_t program)
{
    siginfo_t info;
    wait_for_change(program, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT, &info, NULL);
    return info.si_pid != 0;
}

// The listener cannot speak for SIGCONT, which any stop signal wipes out. The program's state can.
static void pass_continue(struct relay *relay, pid_t program, pid_t sender)
{
    if (relay->has_stopped && sender != relay->listener.pid && !has_changed_state(program))
        kill(has_left_our_lead(program) ? -program : program, SIGCONT);
    relay->has_stopped = false;
}

static void send_again(pid_t target, const struct signalfd_siginfo *info)
{
    if (info->ssi_code == SI_QUEUE)
        sigqueue(target, (int)info->ssi_signo,
                 (union sigval){ .sival_ptr = (void *)info->ssi_ptr });
    else
        kill(target, (int)info->ssi_signo);
}

static bool is_from_process(const struct signalfd_siginfo *info)
{
    return info->ssi_code == SI_USER || info->ssi_code == SI_QUEUE || info->ssi_code == SI_TKILL;
}

// For payoff's own CPU time, failed writes and children.
static bool is_payoffs_own(const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    if (number == SIGPIPE || number == SIGXFSZ)
        return (pid_t)info->ssi_pid == getpid();
    if (number == SIGCHLD && (pid_t)info->ssi_pid == getpid())
        return true; // a wait for a traced thread took one, and has put it back
    return (number == SIGXCPU || number == SIGCHLD) && !is_from_process(info);
}

// A tool that ends every process of a user, a session or a control group goes through them in turn.
static bool may_reach_others_later(int number)
{
    return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
}

static uint64_t read_mask(pid_t pid, const char *name)
{
    uint64_t mask = 0;
    procfs_status_field(pid, 0, name, 16, &mask);
    return mask;
}

// A shell blocks every signal for as long as it takes to start a command, which does not count.
static bool expects_signal(pid_t pid, int number)
{
    uint64_t blocked = read_mask(pid, "SigBlk");
    struct task_stat stat;
    if (blocked >> (SIGSEGV - 1) & 1 &&
        !(procfs_stat(pid, 0, &stat) && stat.state == 'S' && read_mask(pid, "SigBlk") == blocked))
        blocked = 0;
    return (blocked | read_mask(pid, "SigCgt") | read_mask(pid, "SigIgn")) >> (number - 1) & 1;
}

// A sender such as /bin/kill may be gone before payoff can ask whose child it was. Then a notice
// that would kill the program, and that only its parent is ready for, was meant for the parent.
static bool is_notice_for_parent(pid_t program, int number, pid_t sender)
{
    struct task_stat stat;
    bool is_notice = number == SIGUSR1 || number == SIGUSR2 || number >= SIGRTMIN;
    return is_notice && sender && !tree_live_thread(sender) && procfs_stat(program, 0, &stat) &&
           stat.has_reaped && !expects_signal(program, number) && expects_signal(getppid(), number);
}

// The child of payoff's that the sender is, or descends from; or 0.
static pid_t branch_of(pid_t program, const struct signalfd_siginfo *info)
{
    pid_t sender = (pid_t)info->ssi_pid;
    if (!is_from_process(info))
        return 0;
    pid_t branch = tree_branch_of(sender);
    return !branch && is_notice_for_parent(program, (int)info->ssi_signo, sender) ? program
                                                                                  : branch;
}

static void pass_signal(struct relay *relay, pid_t program, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    pid_t sender = (pid_t)info->ssi_pid;
    pid_t branch = branch_of(program, info); // while the sender is there
    if (number == SIGCONT && branch != program) {
        pass_continue(relay, program, sender);
    } else if (signal_listener_got_signal(&relay->listener, number, sender,
                                          !branch && may_reach_others_later(number))) {
        if (has_left_our_lead(program))
            kill(-program, number);
    } else if (!branch) {
        send_again(program, info);
    } else if (branch == program && getppid()) {
        send_again(getppid(), info);
    }
}

void relay_pass_signals(struct relay *relay, pid_t program)
{
    for (struct signalfd_siginfo info; next_signal(relay, &info);) {
        if (!is_payoffs_own(&info))
            pass_signal(relay, program, &info);
    }
}

// A thread that the tracer has let go runs for a moment on its way back into the stop, and the
// listener would take that for the program going on. Returns false if it really has.
static bool wait_until_still(pid_t program)
{
    uint64_t deadline = clock_now() + NS_PER_S;
    struct timespec pause = ns_to_timespec(NS_PER_MS);
    while (!procfs_is_stopped(program) && clock_now() < deadline) {
        if (has_changed_state(program))
            return false;
        nanosleep(&pause, NULL);
    }
    return true;
}

void relay_stop(struct relay *relay, pid_t program, int stop_signal)
{
    if (!wait_until_still(program))
        return;
    relay->has_stopped = true;
    sigset_t stop, mask;
    sigemptyset(&stop);
    sigaddset(&stop, stop_signal);
    signal_listener_watch(&relay->listener, program);
    sighandler_t former = signal(stop_signal, SIG_DFL);
    raise(stop_signal);
    pthread_sigmask(SIG_UNBLOCK, &stop, &mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (former != SIG_ERR)
        signal(stop_signal, former);
    signal_listener_watch(&relay->listener, 0);
}
