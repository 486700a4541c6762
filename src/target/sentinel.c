#include "target/sentinel.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "target/procfs.h"

#define WATCH_INTERVAL_MS 20
#define ANSWER_TIMEOUT_MS 1000

struct request {
    int signal; // to ask about, or 0 to set `watched`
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

static bool take_pending(int number)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    return sigtimedwait(&wanted, NULL, &(struct timespec){ 0 }) == number;
}

static _Noreturn void serve(pid_t payoff)
{
    struct pollfd requests = { .fd = STDIN_FILENO, .events = POLLIN };
    struct request request = { 0 };
    for (;;) {
        if (poll(&requests, 1, request.watched ? WATCH_INTERVAL_MS : -1) == 0) {
            if (!procfs_is_stopped(request.watched))
                kill(payoff, SIGCONT);
            continue;
        }
        if (read(STDIN_FILENO, &request, sizeof request) != sizeof request)
            _exit(0);
        if (request.signal) {
            bool answer = take_pending(request.signal);
            send(STDIN_FILENO, &answer, sizeof answer, MSG_NOSIGNAL);
        }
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
        serve(payoff);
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

bool sentinel_got_signal(struct sentinel *sentinel, int number)
{
    struct pollfd answers = { .fd = sentinel->socket, .events = POLLIN };
    bool answer = false;
    // A signal to a group reaches its newest members first, so the sentinel has it by now.
    if (!ask(sentinel, (struct request){ .signal = number }) ||
        TEMP_FAILURE_RETRY(poll(&answers, 1, ANSWER_TIMEOUT_MS)) != 1 ||
        read(sentinel->socket, &answer, sizeof answer) != sizeof answer)
        sentinel_deinit(sentinel); // a late answer would be taken for the next one
    return answer;
}

void sentinel_watch(struct sentinel *sentinel, pid_t pid)
{
    ask(sentinel, (struct request){ .watched = pid });
}
