// Two threads wake each other, through a call that gives EINTR if a tracer stops the caller.
// No signal is handled, so no call may fail. Usage: fragile_waits CALL
#define _GNU_SOURCE 1
#include <linux/aio_abi.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

#define SECONDS 0.1

static int sockets[2];
static int epolls[2];
static int semaphores;
static aio_context_t queues[2];
static pthread_t threads[2];

static void wake_by_socket(int side)
{
    REQUIRE(write(sockets[!side], "", 1) == 1);
}

static void wait_in_recv(int side)
{
    char byte;
    REQUIRE(recv(sockets[side], &byte, 1, 0) == 1);
}

static void wait_in_epoll(int side)
{
    struct epoll_event event;
    REQUIRE(epoll_wait(epolls[side], &event, 1, -1) == 1);
    wait_in_recv(side);
}

static void wait_in_io_getevents(int side)
{
    struct iocb request = { .aio_lio_opcode = IOCB_CMD_POLL,
                            .aio_fildes = sockets[side],
                            .aio_buf = POLLIN };
    struct iocb *requests[] = { &request };
    struct io_event event;
    REQUIRE(syscall(SYS_io_submit, queues[side], 1, requests) == 1);
    REQUIRE(syscall(SYS_io_getevents, queues[side], 1, 1, &event, NULL) == 1);
    wait_in_recv(side);
}

static void wake_by_signal(int side)
{
    REQUIRE(pthread_kill(threads[side], SIGUSR1) == 0);
}

static void wait_in_sigtimedwait(int side)
{
    (void)side;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    REQUIRE(syscall(SYS_rt_sigtimedwait, &set, NULL, NULL, 8) == SIGUSR1);
}

static void wake_by_semaphore(int side)
{
    REQUIRE(semop(semaphores, &(struct sembuf){ side, 1, 0 }, 1) == 0);
}

static void wait_in_semop(int side)
{
    REQUIRE(semop(semaphores, &(struct sembuf){ side, -1, 0 }, 1) == 0);
}

// The kernel drops these signals at once, unless their target is being traced.
static void wake_after_ignored_signals(int side)
{
    REQUIRE(pthread_kill(threads[side], SIGWINCH) == 0);
    REQUIRE(pthread_kill(threads[side], SIGUSR2) == 0);
    wake_by_socket(side);
}

static const struct method {
    const char *name;
    void (*wait)(int side);
    void (*wake)(int side);
} methods[] = {
    { "epoll_wait", wait_in_epoll, wake_by_socket },
    { "recv", wait_in_recv, wake_by_socket },
    { "io_getevents", wait_in_io_getevents, wake_by_socket },
    { "sigtimedwait", wait_in_sigtimedwait, wake_by_signal },
    { "semop", wait_in_semop, wake_by_semaphore },
    { "ignored_signals", wait_in_epoll, wake_after_ignored_signals },
};

static const struct method *method;
static _Atomic int is_over;

static void *answer(void *unused)
{
    for (method->wait(1); !is_over; method->wait(1))
        method->wake(0);
    return unused;
}

static void remove_semaphores(void)
{
    semctl(semaphores, 0, IPC_RMID);
}

static void prepare_side(int side)
{
    struct timeval timeout = { .tv_sec = 100 };
    struct epoll_event event = { .events = EPOLLIN };
    epolls[side] = epoll_create1(0);
    REQUIRE(epoll_ctl(epolls[side], EPOLL_CTL_ADD, sockets[side], &event) == 0);
    REQUIRE(setsockopt(sockets[side], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    if (method->wait == wait_in_io_getevents)
        REQUIRE(syscall(SYS_io_setup, 1, &queues[side]) == 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    method = FIND_NAMED(methods, argv[1]);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    prepare_side(0);
    prepare_side(1);
    semaphores = semget(IPC_PRIVATE, 2, 0600);
    atexit(remove_semaphores);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGUSR2, SIG_IGN);

    threads[0] = pthread_self();
    REQUIRE(pthread_create(&threads[1], NULL, answer, NULL) == 0);
    while (thread_seconds() < SECONDS) {
        method->wake(1);
        method->wait(0);
    }
    is_over = 1;
    method->wake(1);
    pthread_join(threads[1], NULL);
}
