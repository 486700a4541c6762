#include "target/sentinel.h"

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

struct sighting {
    int signal;
    pid_t sender;
};

MAP_TYPE(sightings, struct sighting, unsigned);

struct request {
    struct sighting sighting; // to ask about, or with no signal to set `watched`
    bool is_patient;
    pid_t watched;
};

// `pkill payoff` must miss the sentinel, or it would pass for a signal to the whole group.
static void change_name(void)
{
    prctl(PR_SET_NAME, "signal-witness");
    struct task_stat self;
    if (procfs_stat(getpid(), 0, &self) && self.arguments_start)
        memset((void *)self.arguments_start, 0, self.arguments_end - self.arguments_start);
}

// A pipe that the sentinel held open would keep its reader waiting.
static void keep_only(int socket)
{
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
}

static void forget_stops(struct sightings *seen)
{
    for (size_t i = seen->count; i--;) {
        struct sighting key = seen->items[i].key;
        if (key.signal == SIGTSTP || key.signal == SIGTTIN || key.signal == SIGTTOU)
            sightings_remove(seen, key);
    }
}

// As in the kernel, only real-time signals queue up, and SIGCONT cancels the stop signals.
static void note_signals(int signals, struct sightings *seen)
{
    for (struct signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;) {
        struct sighting sighting = { (int)info.ssi_signo, (pid_t)info.ssi_pid };
        if (sighting.signal == SIGCONT)
            forget_stops(seen);
        unsigned *count = sightings_get(seen, sighting, NULL);
        *count = sighting.signal < SIGRTMIN ? 1 : *count + 1;
    }
}

static bool take_sighting(int signals, struct sightings *seen, struct sighting sighting)
{
    note_signals(signals, seen);
    unsigned *count = sightings_find(seen, sighting);
    if (count && !--*count)
        sightings_remove(seen, sighting);
    return count;
}

static void reply(int signals, struct sightings *seen, const struct request *request)
{
    bool was_seen = take_sighting(signals, seen, request->sighting);
    if (!was_seen && request->is_patient &&
        poll(&(struct pollfd){ signals, POLLIN, 0 }, 1, PATIENCE_MS) > 0)
        was_seen = take_sighting(signals, seen, request->sighting);
    send(STDIN_FILENO, &was_seen, sizeof was_seen, MSG_NOSIGNAL);
}

// Signals are read as they come: one that was sent to the sentinel alone, as by `pkill -P`, would
// otherwise hide the sender of the next.
static _Noreturn void serve(pid_t payoff, int signals)
{
    struct pollfd sources[] = { { STDIN_FILENO, POLLIN, 0 }, { signals, POLLIN, 0 } };
    struct sightings seen = { 0 };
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
        if (request.sighting.signal)
            reply(signals, &seen, &request);
    }
}

struct error *sentinel_init(struct sentinel *sentinel)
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
    *sentinel = (struct sentinel){ .pid = pid, .socket = take_fd(&ours) };
    return NULL;
}

void sentinel_deinit(struct sentinel *sentinel)
{
    if (!sentinel->pid)
        return;
    kill(sentinel->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(sentinel->pid, NULL, 0));
    close(sentinel->socket);
    sentinel->pid = 0;
}

static bool ask(struct sentinel *sentinel, struct request request)
{
    return sentinel->pid && send(sentinel->socket, &request, sizeof request, MSG_NOSIGNAL) > 0;
}

bool sentinel_got_signal(struct sentinel *sentinel, int number, pid_t sender, bool is_patient)
{
    struct pollfd answers = { .fd = sentinel->socket, .events = POLLIN };
    bool answer = false;
    // A signal to a group reaches its newest members first, so the sentinel has it by now.
    if (!ask(sentinel, (struct request){ .sighting = { number, sender }, is_patient }) ||
        TEMP_FAILURE_RETRY(poll(&answers, 1, ANSWER_TIMEOUT_MS)) != 1 ||
        read(sentinel->socket, &answer, sizeof answer) != sizeof answer)
        sentinel_deinit(sentinel); // a late answer would be taken for the next one
    return answer;
}

void sentinel_watch(struct sentinel *sentinel, pid_t pid)
{
    ask(sentinel, (struct request){ .watched = pid });
}
