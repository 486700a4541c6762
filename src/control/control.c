#include "control/control.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "target/procfs.h"

#define BACKLOG 16

// A script may ask as soon as it has the recorder's id, before the recorder has begun to listen.
#define START_UP_TIME (2 * NS_PER_S)
#define RETRY_PAUSE (5 * NS_PER_MS)

struct address {
    struct sockaddr_un name;
    socklen_t size;
};

// The start time keeps apart recorders that have the same id in different containers.
static struct address address_of(pid_t pid, const struct task_stat *stat,
                                 enum control_request request)
{
    struct address address = { .name.sun_family = AF_UNIX };
    int length = snprintf(address.name.sun_path + 1, sizeof address.name.sun_path - 1,
                          "payoff/%d/%" PRIu64 "/%s", pid, stat->start_time,
                          request == CONTROL_PAUSE ? "pause" : "resume");
    address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return address;
}

socklen_t control_own_address(enum control_request request, struct sockaddr_un *name)
{
    struct task_stat stat = { 0 };
    procfs_stat(getpid(), 0, &stat);
    struct address address = address_of(getpid(), &stat, request);
    *name = address.name;
    return address.size;
}

static bool read_peer(int socket, struct ucred *peer)
{
    socklen_t size = sizeof *peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, peer, &size) == 0;
}

struct error *control_listen(enum control_request request, int *listener)
{
    struct address address;
    address.size = control_own_address(request, &address.name);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, &address.name, address.size) < 0 || listen(fd, BACKLOG) < 0)
        return error_errno("cannot listen for payoff ctl");
    *listener = take_fd(&fd);
    return NULL;
}

int control_accept(int listener)
{
    int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer;
    if (client < 0 || (read_peer(client, &peer) && (peer.uid == geteuid() || peer.uid == 0)))
        return client;
    control_answer(client, CONTROL_FORBIDDEN);
    return -1;
}

void control_answer(int client, enum control_answer answer)
{
    send(client, &(uint8_t){ (uint8_t)answer }, 1, MSG_NOSIGNAL);
    close(client);
}

static bool is_starting_up(const struct task_stat *stat)
{
    return procfs_age(stat) < START_UP_TIME && stat->state != 'Z';
}

static struct error *connect_to(pid_t pid, enum control_request request, int fd)
{
    struct timespec pause = ns_to_timespec(RETRY_PAUSE);
    struct task_stat stat;
    while (procfs_stat(pid, 0, &stat)) {
        struct address address = address_of(pid, &stat, request);
        struct ucred peer;
        if (connect(fd, &address.name, address.size) == 0 && read_peer(fd, &peer) &&
            peer.pid == pid)
            return NULL;
        if (!is_starting_up(&stat))
            return error_new("process %d (%s) is not a payoff that is recording. Give the id of "
                             "payoff itself, not of its program, from within the same container",
                             pid, stat.name);
        nanosleep(&pause, NULL);
    }
    return error_new("there is no process %d. Give the id of a payoff that is recording", pid);
}

struct error *control_ask(pid_t recorder, enum control_request request)
{
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return error_errno("cannot make a socket");
    TRY(connect_to(recorder, request, fd));
    uint8_t answer = 0;
    TEMP_FAILURE_RETRY(recv(fd, &answer, sizeof answer, 0));
    switch (answer) {
    case CONTROL_DONE:
        return NULL;
    case CONTROL_FORBIDDEN:
        return error_new("recorder %d belongs to another user. Steer it as that user, or as root",
                         recorder);
    case CONTROL_TOO_LATE:
        return error_new("recorder %d has collected for its whole --duration. Record again for "
                         "more",
                         recorder);
    default:
        return error_new("recorder %d finished before it could answer", recorder);
    }
}
