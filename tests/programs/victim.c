// Does something that a careless tracer would break, until its input ends. It prints "ready" when
// it begins, and "whole" at the end if nothing went wrong. Usage: victim KIND
#define _GNU_SOURCE 1
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "require.h"

#define BLOCK (1 << 20)
#define PIECE (64 << 10)
#define STEPS 100000

static unsigned char pattern[BLOCK];
static int ends[2];
static atomic_bool is_over;

static uint64_t churn(uint64_t x, long steps)
{
    for (long i = 0; i < steps; i++) {
        x = x * 6364136223846793005 + 1;
        __asm__ volatile("" : "+r"(x));
    }
    return x;
}

static void *check_stream(void *unused)
{
    static unsigned char piece[PIECE];
    size_t at = 0;
    for (ssize_t size; (size = read(ends[0], piece, BLOCK - at < PIECE ? BLOCK - at : PIECE));) {
        REQUIRE(size > 0 && memcmp(piece, pattern + at, size) == 0);
        at = (at + size) % BLOCK;
    }
    REQUIRE(at == 0);
    return unused;
}

static void write_carelessly(void)
{
    REQUIRE(write(ends[1], pattern, BLOCK) == BLOCK);
    churn(1, 3 * STEPS);
}

static void write_parts(void)
{
    struct iovec parts[] = { { pattern, BLOCK / 4 }, { pattern + BLOCK / 4, 3 * BLOCK / 4 } };
    REQUIRE(writev(ends[1], parts, 2) == BLOCK);
    churn(1, 3 * STEPS);
}

static void write_carefully(void)
{
    for (ssize_t at = 0, size; at < BLOCK; at += size)
        REQUIRE((size = write(ends[1], pattern + at, BLOCK - at)) > 0);
    churn(1, 3 * STEPS);
}

static void *await_events(void *unused)
{
    int epoll = epoll_create1(0);
    struct epoll_event event = { .events = EPOLLIN };
    REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event) == 0);
    do
        REQUIRE(epoll_wait(epoll, &event, 1, 60000) == 1);
    while (read(ends[0], &(char){ 0 }, 1));
    return unused;
}

#define ALLOW(name)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

// The kernel goes on with an interrupted poll() by restart_syscall, which is not allowed here.
static void *poll_confined(void *unused)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        ALLOW(poll),
        ALLOW(read),
        ALLOW(exit),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = { sizeof steps / sizeof *steps, steps };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    struct pollfd source = { .fd = ends[0], .events = POLLIN };
    do
        REQUIRE(poll(&source, 1, 60000) == 1);
    while (read(ends[0], &(char){ 0 }, 1));
    syscall(SYS_exit, 0);
    return unused;
}

static void send_event(void)
{
    REQUIRE(write(ends[1], "", 1) == 1);
    churn(1, STEPS / 10);
}

static void *stay_idle(void *unused)
{
    return unused;
}

static void compute(void)
{
    REQUIRE(churn(churn(1, STEPS), STEPS) == churn(1, 2 * STEPS));
}

static const struct kind {
    const char *name;
    void (*step)(void);
    void *(*partner)(void *unused);
} kinds[] = {
    { "careless", write_carelessly, check_stream }, { "careful", write_carefully, check_stream },
    { "parts", write_parts, check_stream },         { "epoll", send_event, await_events },
    { "confined", send_event, poll_confined },      { "compute", compute, stay_idle },
};

static void *await_end(void *unused)
{
    REQUIRE(read(STDIN_FILENO, &(char){ 0 }, 1) == 0);
    is_over = true;
    return unused;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 && pipe(ends) == 0);
    const struct kind *kind = FIND_NAMED(kinds, argv[1]);
    for (uint32_t i = 0; i < BLOCK; i++)
        pattern[i] = i * 2654435761U >> 24;
    pthread_t partner, listener;
    REQUIRE(pthread_create(&partner, NULL, kind->partner, NULL) == 0);
    REQUIRE(pthread_create(&listener, NULL, await_end, NULL) == 0);
    REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
    while (!is_over)
        kind->step();
    close(ends[1]);
    REQUIRE(pthread_join(partner, NULL) == 0 && write(STDOUT_FILENO, "whole\n", 6) == 6);
}
