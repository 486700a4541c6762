// Makes calls that a tracer's stop would cut short. No signal is handled, so each must move all of
// its bytes, in order, and leave its registers as they were. Usage: long_transfers CALL
#define _GNU_SOURCE 1
#include <fcntl.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

#define SECONDS 0.05
#define SIZE (4 << 20)
#define PIECE 4096

static unsigned char pattern[SIZE], buffer[SIZE];
static int near_end, far_end;
static pthread_t main_thread;
static bool sends_signals;

static void move_all(long number, long a, long b, long c, long d)
{
    long rax = number, rdi = a, rsi = b, rdx = c;
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = 0;
    register long r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(rax), "+D"(rdi), "+S"(rsi), "+d"(rdx), "+r"(r10)
                     : "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    REQUIRE(rdi == a && rsi == b && rdx == c && r10 == d);
    REQUIRE(rax == SIZE);
}

// The buffer in uneven parts, one of them empty.
static struct msghdr *in_parts(unsigned char *bytes)
{
    static struct iovec parts[4];
    static struct msghdr message = { .msg_iov = parts, .msg_iovlen = 4 };
    parts[0] = (struct iovec){ bytes, SIZE / 3 };
    parts[1] = (struct iovec){ bytes, 0 };
    parts[2] = (struct iovec){ bytes + SIZE / 3, 7 };
    parts[3] = (struct iovec){ bytes + SIZE / 3 + 7, SIZE - SIZE / 3 - 7 };
    return &message;
}

static void call_write(void)
{
    move_all(SYS_write, near_end, (long)pattern, SIZE, 0);
}

static void call_writev(void)
{
    move_all(SYS_writev, near_end, (long)in_parts(pattern)->msg_iov, 4, 0);
}

static void call_send(void)
{
    move_all(SYS_sendto, near_end, (long)pattern, SIZE, 0);
}

static void call_sendmsg(void)
{
    move_all(SYS_sendmsg, near_end, (long)in_parts(pattern), 0, 0);
}

static void call_sendfile(void)
{
    int file = memfd_create("pattern", 0);
    REQUIRE(write(file, pattern, SIZE) == SIZE);
    off_t offset = 0;
    move_all(SYS_sendfile, near_end, file, (long)&offset, SIZE);
    close(file);
}

static void call_recv(void)
{
    memset(buffer, 0, SIZE);
    move_all(SYS_recvfrom, near_end, (long)buffer, SIZE, MSG_WAITALL);
    REQUIRE(memcmp(buffer, pattern, SIZE) == 0);
}

static void call_recvmsg(void)
{
    memset(buffer, 0, SIZE);
    move_all(SYS_recvmsg, near_end, (long)in_parts(buffer), MSG_WAITALL, 0);
    REQUIRE(memcmp(buffer, pattern, SIZE) == 0);
}

// Here short results are right, and must not be added to.
static void call_recv_message(void)
{
    REQUIRE(recv(near_end, buffer, SIZE, MSG_WAITALL) == PIECE);
}

static void call_read_some(void)
{
    REQUIRE(write(far_end, pattern, PIECE) == PIECE);
    REQUIRE(read(near_end, buffer, SIZE) == PIECE);
}

static void call_read_zero(void)
{
    memset(buffer, 1, SIZE);
    move_all(SYS_read, near_end, (long)buffer, SIZE, 0);
    REQUIRE(!memchr(buffer, 1, SIZE));
}

static void call_getrandom(void)
{
    move_all(SYS_getrandom, (long)buffer, SIZE, 0, 0);
}

static void *drain(void *unused)
{
    unsigned char piece[PIECE];
    for (size_t at = 0;; at %= SIZE) {
        ssize_t size = read(far_end, piece, SIZE - at < PIECE ? SIZE - at : PIECE);
        REQUIRE(size > 0 && memcmp(piece, pattern + at, size) == 0);
        at += size;
        if (sends_signals)
            pthread_kill(main_thread, SIGWINCH); // which is ignored
    }
    return unused;
}

static void *fill(void *unused)
{
    for (size_t at = 0;; at = (at + PIECE) % SIZE)
        REQUIRE(write(far_end, pattern + at, PIECE) == PIECE);
    return unused;
}

static void open_pipe(int ends[2])
{
    REQUIRE(pipe(ends) == 0);
}

static void open_stream(int ends[2])
{
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
}

static void open_datagrams(int ends[2])
{
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
}

static void open_terminal(int ends[2])
{
    struct termios raw = { 0 };
    cfmakeraw(&raw);
    REQUIRE(openpty(&ends[0], &ends[1], NULL, &raw, NULL) == 0);
}

static void open_zero(int ends[2])
{
    ends[1] = open("/dev/zero", O_RDONLY);
}

static const struct method {
    const char *name;
    void (*call)(void);
    void (*open)(int ends[2]);
    void *(*partner)(void *unused);
} methods[] = {
    { "write", call_write, open_pipe, drain },
    { "write_amid_signals", call_write, open_pipe, drain },
    { "write_terminal", call_write, open_terminal, drain },
    { "writev", call_writev, open_pipe, drain },
    { "send", call_send, open_stream, drain },
    { "sendmsg", call_sendmsg, open_stream, drain },
    { "sendfile", call_sendfile, open_stream, drain },
    { "recv", call_recv, open_stream, fill },
    { "recvmsg", call_recvmsg, open_stream, fill },
    { "recv_message", call_recv_message, open_datagrams, fill },
    { "read_some", call_read_some, open_stream, NULL },
    { "read_zero", call_read_zero, open_zero, NULL },
    { "getrandom", call_getrandom, open_zero, NULL },
};

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    const struct method *method = FIND_NAMED(methods, argv[1]);
    sends_signals = strstr(method->name, "signals");
    for (uint32_t i = 0; i < SIZE; i++)
        pattern[i] = i * 2654435761U >> 24;
    int ends[2] = { -1, -1 };
    method->open(ends);
    far_end = ends[0];
    near_end = ends[1];
    main_thread = pthread_self();
    pthread_t partner;
    if (method->partner)
        REQUIRE(pthread_create(&partner, NULL, method->partner, NULL) == 0);
    for (double end = thread_seconds() + SECONDS; thread_seconds() < end;)
        method->call();
}
