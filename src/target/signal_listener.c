#include "target/signal_listener.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/map.h"
#include "target/procfs.h"

#define WATCH_INTERVAL_MS 20
#define ANSWER_TIMEOUT_MS 1000
#define PATIENCE_MS 20

struct sent_signal {
    int signal;
    pid_t sender;
};

MAP_TYPE(signal_counts, struct sent_signal, unsigned);

struct request {
    struct sent_signal sent; // to ask about, or with no signal to set `watched`
    bool is_patient;
    pid_t watched;
};

// `pkill payoff` must miss the listener, or it would pass for a signal to the whole group.
static void change_name(void)
{
    prctl(PR_SET_NAME, "signal-listener");
    struct task_stat self;
    if (procfs_stat(getpid(), 0, &self) && self.arguments_start)
        memset((void *)self.arguments_start, 0, self.arguments_end - self.arguments_start);
}

// A pipe that the listener held open would keep its reader waiting.
static void keep_only(int socket)
{
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
}

static void forget_stops(struct signal_counts *seen)
{
    for (size_t i = seen->count; i--;) {
        struct sent_signal key = seen->items[i].key;
        if (key.signal == SIGTSTP || key.signal == SIGTTIN || key.signal == SIGTTOU)
            signal_counts_remove(seen, key);
    }
}

// As in the kernel, only real-time signals queue up, and SIGCONT cancels the stop signals.
static void note_signals(int signals, struct signal_counts *seen)
{
    for (struct signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;) {
        struct sent_signal sent = { (int)info.ssi_signo, (pid_t)info.ssi_pid };
        if (sent.signal == SIGCONT)
            forget_stops(seen);
        unsigned *count = signal_counts_get(seen, sent, NULL);
        *count = sent.signal < SIGRTMIN ? 1 : *count + 1;
    }
}

static bool take_signal(int signals, struct signal_counts *seen, struct sent_signal sent)
{
    note_signals(signals, seen);
    unsigned *count = signal_counts_find(seen, sent);
    if (count && !--*count)
        signal_counts_remove(seen, sent);
    return count;
}

static void reply(int signals, struct signal_counts *seen, const struct request *request)
{
    bool was_seen = take_signal(signals, seen, request->sent);
    if (!was_seen && request->is_patient &&
        poll(&(struct pollfd){ signals, POLLIN, 0 }, 1, PATIENCE_MS) > 0)
        was_seen = take_signal(signals, seen, request->sent);
    send(STDIN_FILENO, &was_seen, sizeof was_seen, MSG_NOSIGNAL);
}

// Signals are read as they come: one that was sent to the listener alone, as by `pkill -P`, would
// otherwise hide the sender of the next.
static _Noreturn void serve(pid_t payoff, int signals)
{
    struct pollfd sources[] = { { STDIN_FILENO, POLLIN, 0 }, { signals, POLLIN, 0 } };
    struct signal_counts seen = { 0 };
    struct request request = { 0 };
    for (;;) {
        if (poll(sources, ARRAY_SIZE(sources), request.watched ? WATCH_INTERVAL_MS : -1) == 0) {
            if (!procfs_is_stopped(request.watched))
                kill(payoff, SIGCONT);
            continue;
        }
        note_signals(signals, &seen);
        if (!sources[0].revents)
            continue;
        if (read(STDIN_FILENO, &request, sizeof request) != sizeof request)
            _exit(0);
        if (request.sent.signal)
            reply(signals, &seen, &request);
    }
}

struct error *signal_listener_init(struct signal_listener *listener)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return error_errno("cannot make a socket pair");
    AUTO_FD int ours = sockets[0];
    AUTO_FD int theirs = sockets[1];
    pid_t payoff = getpid();
    pid_t pid = fork();
    if (pid < 0)
        return error_errno("cannot fork");
    if (pid == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        keep_only(theirs);
        change_name();
        serve(payoff, signalfd(-1, &all, SFD_NONBLOCK));
    }
    *listener = (struct signal_listener){ .pid = pid, .socket = take_fd(&ours) };
    return NULL;
}

void signal_listener_deinit(struct signal_listener *listener)
{
    if (!listener->pid)
        return;
    kill(listener->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(listener->pid, NULL, 0));
    close(listener->socket);
    listener->pid = 0;
}

static bool ask(struct signal_listener *listener, struct request request)
{
    return listener->pid && send(listener->socket, &request, sizeof request, MSG_NOSIGNAL) > 0;
}

bool signal_listener_got_signal(struct signal_listener *listener, int number, pid_t sender,
                                bool is_patient)
{
    struct pollfd answers = { .fd = listener->socket, .events = POLLIN };
    bool answer = false;
    // A signal to a group reaches its newest members first, so the listener has it by now.
    if (!ask(listener, (struct request){ .sent = { number, sender }, is_patient }) ||
        TEMP_FAILURE_RETRY(poll(&answers, 1, ANSWER_TIMEOUT_MS)) != 1 ||
        read(listener->socket, &answer, sizeof answer) != sizeof answer)
        signal_listener_deinit(listener); // a late answer would be taken for the next one
    return answer;
}

void signal_listener_watch(struct signal_listener *listener, pid_t pid)
{
    ask(listener, (struct request){ .watched = pid });
}
