// Signal handlers that look at the program's registers, and change them. Usage: handlers CASE
// The translator keeps r10 and r11 for itself and borrows rcx, so those get the most attention.
#define _GNU_SOURCE 1
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "require.h"

#define UNUSED __attribute__((unused))

#define CARRY_FLAG 1
#define FILL "mov $10, %%r10; mov $11, %%r11; mov $12, %%rcx; stc;"
#define FILLED "r10", "r11", "rcx", "cc", "memory"
#define SKIP_TO_2 "lea 1f(%%rip), %%rax; mov %%rax, %0; lea 2f(%%rip), %%rax; mov %%rax, %1;"

typedef void handler(int number, siginfo_t *info, void *context);

static volatile greg_t place, resume;
static volatile int handled;
static void *volatile fault_address;
static _Alignas(4096) volatile char page[4096];
static sigjmp_buf escape;
static int ends[2];

static void handle(int number, handler *function, int flags)
{
    struct sigaction action = { .sa_sigaction = function, .sa_flags = SA_SIGINFO | flags };
    REQUIRE(sigaction(number, &action, NULL) == 0);
}

static greg_t *filled_registers(void *context)
{
    greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
    REQUIRE(regs[REG_R10] == 10 && regs[REG_R11] == 11 && regs[REG_RCX] == 12);
    REQUIRE(regs[REG_EFL] & CARRY_FLAG);
    return regs;
}

static void skip(int number UNUSED, siginfo_t *info, void *context)
{
    greg_t *regs = filled_registers(context);
    REQUIRE(regs[REG_RIP] == place);
    regs[REG_RIP] = resume;
    regs[REG_R10] = regs[REG_R11] = 21;
    fault_address = info->si_addr;
}

// `before` runs, and then `faulty` is reported and skipped.
#define EXPECT_FAULT(before, faulty)                                             \
    do {                                                                         \
        long sum;                                                                \
        __asm__ volatile(SKIP_TO_2 "xor %%eax, %%eax;" FILL before "; 1:" faulty \
                                   "; 2: lea (%%r10, %%r11), %2"                 \
                         : "=m"(place), "=m"(resume), "=d"(sum)                  \
                         :                                                       \
                         : "rax", FILLED);                                       \
        REQUIRE(sum == 42);                                                      \
    } while (0)

static void faults(void)
{
    for (const int *number = (const int[]){ SIGSEGV, SIGFPE, SIGILL, SIGTRAP, 0 }; *number;)
        handle(*number++, skip, 0);
    REQUIRE(mprotect((void *)page, sizeof page, PROT_NONE) == 0);
    EXPECT_FAULT("", "mov (%%r11), %%r10");
    REQUIRE(fault_address == (void *)11);
    EXPECT_FAULT("", "add %%r10, page(%%rip)");
    REQUIRE(fault_address == page);
    EXPECT_FAULT("", "call *(%%r10)");
    EXPECT_FAULT("", "jmp *page(%%rip)");
    EXPECT_FAULT("", "div %%rax");
    REQUIRE(fault_address == (void *)place);
    EXPECT_FAULT("", "ud2");
    REQUIRE(fault_address == (void *)place);
    EXPECT_FAULT("", ".byte 0x06"); // no instruction at all
    EXPECT_FAULT("int3", "nop");
}

static void unprotect(int number UNUSED, siginfo_t *info, void *context UNUSED)
{
    REQUIRE(info->si_addr == page && mprotect((void *)page, sizeof page, PROT_WRITE) == 0);
}

static void retry(void)
{
    handle(SIGSEGV, unprotect, 0);
    for (int i = 0; i < 100; i++) {
        REQUIRE(mprotect((void *)page, sizeof page, PROT_NONE) == 0);
        page[0] = (char)i; // retried
    }
}

static void start_timer(void)
{
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL) == 0);
}

static void check_in_loop(int number UNUSED, siginfo_t *info UNUSED, void *context)
{
    greg_t at = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if (at >= place && at < resume && handled < 50)
        handled += filled_registers(context) != NULL;
}

// It ends only if handlers find the program in its loop.
static void timer(void)
{
    handle(SIGALRM, check_in_loop, SA_RESTART);
    start_timer();
    long red_zone;
    __asm__ volatile(SKIP_TO_2 FILL "movq $7, -8(%%rsp);"
                                    "1: movslq handled(%%rip), %%rax; lea -51(%%eax), %%eax;"
                                    "inc %%eax; jnz 1b; 2: mov -8(%%rsp), %2"
                     : "=m"(place), "=m"(resume), "=d"(red_zone)
                     :
                     : "rax", FILLED);
    REQUIRE(red_zone == 7);
}

static void feed_at_last(int number UNUSED, siginfo_t *info UNUSED, void *context UNUSED)
{
    if (++handled == 10)
        REQUIRE(write(ends[1], "x", 1) == 1);
}

static void restart(void)
{
    char byte;
    REQUIRE(pipe(ends) == 0);
    handle(SIGALRM, feed_at_last, SA_RESTART);
    start_timer();
    REQUIRE(read(ends[0], &byte, 1) == 1 && byte == 'x');
    handle(SIGALRM, feed_at_last, 0);
    REQUIRE(read(ends[0], &byte, 1) == -1 && errno == EINTR);
}

static void leave(int number UNUSED, siginfo_t *info, void *context UNUSED)
{
    fault_address = info->si_addr;
    siglongjmp(escape, 1);
}

static int descend(volatile int depth)
{
    volatile char frame[1000] = { 1 };
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

static void overflow(void)
{
    static char spare[1 << 16];
    REQUIRE(sigaltstack(&(stack_t){ .ss_sp = spare, .ss_size = sizeof spare }, NULL) == 0);
    handle(SIGSEGV, leave, SA_ONSTACK);
    if (!sigsetjmp(escape, 1))
        descend(0);
}

static void wild_call(void)
{
    handle(SIGSEGV, leave, 0);
    if (!sigsetjmp(escape, 1))
        ((void (*)(void))(uintptr_t)page)(); // which is not executable
    REQUIRE(fault_address == page);
}

static void note_cancelled(void *unused UNUSED)
{
    handled = 1;
}

static void *sleep_for_ever(void *unused UNUSED)
{
    pthread_cleanup_push(note_cancelled, NULL);
    REQUIRE(write(ends[1], "x", 1) == 1);
    pause();
    pthread_cleanup_pop(0);
    return NULL;
}

// The library unwinds the thread's stack from a handler.
static void cancel(void)
{
    pthread_t thread;
    char byte;
    REQUIRE(pipe(ends) == 0 && pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0);
    REQUIRE(read(ends[0], &byte, 1) == 1);
    usleep(20000);
    REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0 && handled);
}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    { "faults", faults },   { "retry", retry },       { "timer", timer },
    { "restart", restart }, { "overflow", overflow }, { "wild_call", wild_call },
    { "cancel", cancel },
};

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    FIND_NAMED(cases, argv[1])->run();
    puts("done");
    return 0;
}
