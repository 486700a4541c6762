// Things that a program may do and that a translator could get wrong. Usage: liberties CASE
// Most cases call tick() a known number of times.
#define _GNU_SOURCE 1
#include <execinfo.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

#define PAGE 4096
#define THREADS 4

static char *self;
static atomic_int total, turn;
static _Thread_local int own;

// Two instructions.
KEEP static void tick(void)
{
    __asm__ volatile("nop");
}

KEEP static void ticks(int count)
{
    for (int i = 0; i < count; i++)
        tick();
}

static void *add_up(void *unused __attribute__((unused)))
{
    for (int i = 0; i < 250; i++) {
        tick();
        total += 1;
        own += 1;
    }
    REQUIRE(own == 250);
    return NULL;
}

static void threads(void)
{
    pthread_t made[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&made[i], NULL, add_up, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(made[i], NULL);
    REQUIRE(total == 1000);
}

static void *tick_then_spin(void *unused __attribute__((unused)))
{
    ticks(1000);
    for (turn = 1;;)
        total += 1;
    return NULL;
}

// The threads wait for each other with no system call, and one is still busy at the exit.
static void abandon(void)
{
    REQUIRE(pthread_create(&(pthread_t){ 0 }, NULL, tick_then_spin, NULL) == 0);
    while (!turn)
        continue;
}

static void expect_success(pid_t child)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void forks(void)
{
    ticks(100);
    pid_t child = fork();
    ticks(400);
    if (!child)
        _exit(0);
    expect_success(child);
    if (!(child = vfork())) {
        ticks(100);
        _exit(0);
    }
    expect_success(child);
}

static void half(void)
{
    ticks(500);
}

static void spawn(void)
{
    pid_t child;
    REQUIRE(posix_spawn(&child, self, NULL, NULL, (char *[]){ self, "half", NULL }, environ) == 0);
    expect_success(child);
    ticks(500);
}

static void execute(void)
{
    REQUIRE(execl("/no/such/file", "file", NULL) == -1);
    ticks(500);
    REQUIRE(execl(self, self, "half", NULL) == 0);
}

KEEP static void jump_from(jmp_buf target, int depth)
{
    if (!depth)
        longjmp(target, 1);
    jump_from(target, depth - 1);
}

static void jumps(void)
{
    jmp_buf target;
    for (volatile int i = 0; i < 1000; i++) {
        if (!setjmp(target))
            jump_from(target, i % 5);
        tick();
    }
}

static ucontext_t contexts[2];

static void yield_often(void)
{
    for (;;) {
        ticks(10);
        swapcontext(&contexts[1], &contexts[0]);
    }
}

static void coroutines(void)
{
    static char stack[1 << 16];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    makecontext(&contexts[1], yield_often, 0);
    for (int i = 0; i < 100; i++)
        swapcontext(&contexts[0], &contexts[1]);
}

KEEP static void own_stack(void)
{
    void *frames[2];
    REQUIRE(backtrace(frames, 2) == 2 && frames[1] == __builtin_return_address(0));
    ticks(1000);
}

// The library asks the kernel's rseq area if it has one, and otherwise the vDSO.
static void own_cpu(void)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    int cpu = sched_getcpu();
    CPU_SET(cpu, &set);
    REQUIRE(sched_setaffinity(0, sizeof set, &set) == 0 && sched_getcpu() == cpu);
    const struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
    REQUIRE(!__rseq_size || area->cpu_id == (unsigned)cpu);
    ticks(1000);
}

static void clocks(void)
{
    struct timespec first, second;
    clock_gettime(CLOCK_MONOTONIC, &first);
    ticks(1000);
    clock_gettime(CLOCK_MONOTONIC, &second);
    REQUIRE(second.tv_sec > first.tv_sec || second.tv_nsec > first.tv_nsec);
}

static char *map(int protection, int fd)
{
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    char *start = mmap(NULL, PAGE, protection, flags, fd, 0);
    REQUIRE(start != MAP_FAILED);
    return start;
}

// Each version is two instructions, and runs twice.
static void rewrite(char *writable, char *code, int protection)
{
    for (int version = 0; version < 25; version++) {
        REQUIRE(!protection || mprotect(code, PAGE, PROT_WRITE) == 0);
        memcpy(writable, (char[]){ '\xb8', (char)version, 0, 0, 0, '\xc3' }, 6); // mov eax; ret
        REQUIRE(!protection || mprotect(code, PAGE, protection) == 0);
        for (int i = 0; i < 2; i++)
            REQUIRE(((int (*)(void))code)() == version);
    }
}

static void jit_in_place(void)
{
    char *code = map(PROT_READ | PROT_WRITE | PROT_EXEC, -1);
    rewrite(code, code, 0);
}

static void jit_protected(void)
{
    char *code = map(PROT_NONE, -1);
    rewrite(code, code, PROT_READ | PROT_EXEC);
}

static void jit_aliased(void)
{
    int fd = memfd_create("code", 0);
    REQUIRE(ftruncate(fd, PAGE) == 0);
    rewrite(map(PROT_WRITE, fd), map(PROT_READ | PROT_EXEC, fd), 0);
}

static void jit_next_instruction(void)
{
    char *code = map(PROT_READ | PROT_WRITE | PROT_EXEC, -1);
    // mov %dil, 1(%rip); mov $0, %eax; ret
    static const char bytes[] = "\x40\x88\x3d\x01\0\0\0\xb8\0\0\0\0\xc3";
    memcpy(code, bytes, sizeof bytes);
    for (int i = 0; i < 25; i++)
        REQUIRE(((int (*)(int))code)(i) == i);
}

static void crash(void)
{
    ticks(1000);
    *(volatile int *)(long)turn = 1; // the crash
    ticks(1000);
}

static void killed(void)
{
    ticks(1000);
    raise(SIGKILL);
}

KEEP static void untranslatable(void)
{
    ticks(1000);
    __asm__ volatile("mov %0, %%gs" : : "r"(0));
    ticks(1000);
}

static void limited(void)
{
    ticks(1000);
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){ 1L << 33, 1L << 33 }) == 0);
    REQUIRE(mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

// Without the C library's area, a program registers one of its own.
static void restartable(void)
{
    static struct rseq area;
    ticks(1000);
    REQUIRE(__rseq_size || syscall(SYS_rseq, &area, sizeof area, 0, RSEQ_SIG) == 0);
}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    { "threads", threads },
    { "abandon", abandon },
    { "forks", forks },
    { "half", half },
    { "spawn", spawn },
    { "execute", execute },
    { "jumps", jumps },
    { "coroutines", coroutines },
    { "own_stack", own_stack },
    { "own_cpu", own_cpu },
    { "clocks", clocks },
    { "jit_in_place", jit_in_place },
    { "jit_protected", jit_protected },
    { "jit_aliased", jit_aliased },
    { "jit_next_instruction", jit_next_instruction },
    { "crash", crash },
    { "killed", killed },
    { "restartable", restartable },
    { "limited", limited },
    { "untranslatable", untranslatable },
};

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    self = argv[0];
    FIND_NAMED(cases, argv[1])->run();
    puts("done");
    return 0;
}
