// Sets up what a snapshot could harm, works until a line comes on standard input, and then checks
// that all is as it was. Usage: snapshot_host HABIT
#define _GNU_SOURCE 1
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

#define MIB (1L << 20)
#define LARGE_FILE (256 * MIB)

static int ends[2];
static int file;
static volatile char *memory;
static long memory_size;
static long rounds;

static void do_nothing(void)
{
}

static void hold_things(void)
{
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
    REQUIRE((file = open("locked", O_RDWR | O_CREAT, 0600)) >= 0 && ftruncate(file, MIB) == 0);
    REQUIRE(flock(file, LOCK_EX) == 0);
    REQUIRE((memory = mmap(NULL, MIB, PROT_READ, MAP_PRIVATE, file, 0)) != MAP_FAILED);
}

static void check_let_go(void)
{
    char byte;
    REQUIRE(close(ends[1]) == 0 && read(ends[0], &byte, 1) == 0);
    REQUIRE(munmap((char *)memory, MIB) == 0 && close(file) == 0);
    REQUIRE(flock(open("locked", O_RDWR), LOCK_EX | LOCK_NB) == 0);
}

static void map_for_reading(void)
{
    file = open("locked", O_RDWR | O_CREAT, 0600);
    REQUIRE(ftruncate(file, LARGE_FILE) == 0);
    REQUIRE((memory = mmap(NULL, LARGE_FILE, PROT_READ, MAP_PRIVATE, file, 0)) != MAP_FAILED);
}

static void lock_and_let_go(void)
{
    REQUIRE(flock(file, LOCK_EX) == 0 && munmap((char *)memory, LARGE_FILE) == 0 &&
            close(file) == 0);
    REQUIRE(flock(open("locked", O_RDWR), LOCK_EX | LOCK_NB) == 0);
}

static void open_outputs(void)
{
    REQUIRE((file = open("mapped", O_RDWR | O_CREAT, 0600)) >= 0 && ftruncate(file, MIB) == 0);
    REQUIRE((memory = mmap(NULL, MIB, PROT_WRITE, MAP_SHARED, file, 0)) != MAP_FAILED);
    REQUIRE((file = open("written", O_WRONLY | O_CREAT | O_APPEND, 0600)) >= 0);
}

static void write_outputs(void)
{
    ++*(volatile long *)memory;
    REQUIRE(write(file, ".", 1) == 1 && write(STDOUT_FILENO, ".", 1) == 1);
}

static void map_sparsely(void)
{
    REQUIRE((file = memfd_create("sparse", 0)) >= 0 && ftruncate(file, 200 * MIB) == 0);
    memory = mmap(NULL, 200 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    memory[0] = 1;
}

static void check_sparse(void)
{
    struct stat status;
    REQUIRE(fstat(file, &status) == 0 && status.st_blocks * 512 <= 2 * MIB);
}

static void on_signal(int number __attribute__((unused)))
{
    static const char complaint[] = "a signal came that nobody should have sent\n";
    (void)!write(STDERR_FILENO, complaint, sizeof complaint - 1);
    _exit(1);
}

static void *wait_in_epoll(void *unused)
{
    int poller = epoll_create1(0);
    struct epoll_event event = { .events = EPOLLIN };
    REQUIRE(epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event) == 0);
    REQUIRE(epoll_wait(poller, &event, 1, -1) == 1);
    return unused;
}

static void *read_at_length(void *unused)
{
    static char buffer[MIB];
    for (int fd = open("/dev/urandom", O_RDONLY);; usleep(5000))
        REQUIRE(read(fd, buffer, sizeof buffer) == sizeof buffer);
    return unused;
}

static void watch_for_strangers(void)
{
    for (int number = 1; number < 32; number++)
        signal(number, on_signal);
    pthread_t thread;
    REQUIRE(pipe(ends) == 0 && pthread_create(&thread, NULL, wait_in_epoll, NULL) == 0);
    REQUIRE(pthread_create(&thread, NULL, read_at_length, NULL) == 0);
}

static void check_childless(void)
{
    REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}

static void write_memory(void)
{
    for (long at = 0; at < memory_size; at += 4096)
        memory[at]++;
}

static void fill_memory(long size, int advice)
{
    memory_size = size;
    memory = aligned_alloc(2 * MIB, size);
    madvise((char *)memory, size, advice);
    write_memory();
}

static long huge_kib(void)
{
    char text[4096] = "";
    REQUIRE(read(open("/proc/self/smaps_rollup", O_RDONLY), text, sizeof text - 1) > 0);
    return atol(strstr(text, "AnonHugePages:") + strlen("AnonHugePages:"));
}

static long count_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

static long before;

static void take_huge_pages(void)
{
    fill_memory(96 * MIB, MADV_HUGEPAGE);
    before = huge_kib();
}

static void report_huge_pages(void)
{
    write_memory();
    printf("%ld %ld ", before, huge_kib());
}

static void take_small_pages(void)
{
    fill_memory(128 * MIB, MADV_NOHUGEPAGE);
}

// Those of one more pass, long after the snapshot.
static void report_faults(void)
{
    before = count_faults();
    write_memory();
    printf("%ld ", count_faults() - before);
}

static void forbid(unsigned call)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, steps }) == 0);
}

static void forbid_forking(void)
{
    forbid(SYS_clone);
}

static void forbid_prctl(void)
{
    forbid(SYS_prctl);
}

static void poll_child(void)
{
    REQUIRE(poll(&(struct pollfd){ file, POLLIN, 0 }, 1, 600000) == 1);
}

static void adopt_orphans(void)
{
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
}

static const struct habit {
    const char *name;
    void (*begin)(void);
    void (*go_on)(void);
    void (*end)(void);
} habits[] = {
    { "plain", do_nothing, do_nothing, do_nothing },
    { "holds", hold_things, do_nothing, check_let_go },
    { "maps", map_for_reading, do_nothing, lock_and_let_go },
    { "writes", open_outputs, write_outputs, do_nothing },
    { "sparse", map_sparsely, do_nothing, check_sparse },
    { "wary", watch_for_strangers, check_childless, check_childless },
    { "huge", take_huge_pages, write_memory, report_huge_pages },
    { "large", take_small_pages, write_memory, do_nothing },
    { "idle", take_small_pages, do_nothing, report_faults },
    { "filtered", forbid_forking, do_nothing, do_nothing },
    { "adopts", adopt_orphans, check_childless, check_childless },
};

// Each in code of its own.
#define PHASE(name, seconds)                                   \
    __attribute__((aligned(4096))) KEEP static void name(void) \
    {                                                          \
        spin(seconds);                                         \
    }

PHASE(work, 0.004)
PHASE(first, 0.25)
PHASE(second, 0.25)
PHASE(third, 0.25)
PHASE(fourth, 0.25)
PHASE(fifth, 0.25)

// A parent that waits until it has no children, and must have had just the one.
static void leave_a_parent(void (*meanwhile)(void))
{
    pid_t child = fork();
    if (!child)
        return;
    file = (int)syscall(SYS_pidfd_open, child, 0);
    meanwhile();
    int status;
    REQUIRE(waitpid(-1, &status, __WALL) == child && status == 0);
    check_childless();
    exit(0);
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        if (!strcmp(argv[i], "reaper"))
            adopt_orphans();
        if (!strcmp(argv[i], "child"))
            leave_a_parent(do_nothing);
        if (!strcmp(argv[i], "child-of-filtered"))
            leave_a_parent(forbid_prctl);
        if (!strcmp(argv[i], "child-of-poller"))
            leave_a_parent(poll_child);
        if (!strcmp(argv[i], "phases"))
            first(), second(), third(), fourth(), fifth();
    }
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    const struct habit *habit = FIND_NAMED(habits, argv[1]);
    habit->begin();
    fprintf(stderr, "%d\n", getpid());
    // A copy, which cannot poll, gets through a hundred rounds.
    for (; rounds % 100 != 99 || !poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0);
         rounds++) {
        work();
        habit->go_on();
    }
    habit->end();
    printf("%ld\n", rounds);
}
