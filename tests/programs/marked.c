// Uses the markers in the way that argv[1] names. Each use has functions of its own, so a report
// by function and region shows whether costs went to the right region.
#define _GNU_SOURCE 1
#include <errno.h>
#include <payoff.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long rounds;

// Three instructions and one load for each round.
#define WORK(name)                                                                               \
    __attribute__((noinline)) static void name(long count)                                       \
    {                                                                                            \
        __asm__ volatile("1: mov (%%rsp), %%rax; dec %0; jnz 1b" : "+r"(count) : : "rax", "cc"); \
    }

WORK(in_none)
WORK(in_a)
WORK(in_b)

// One page fault for each page.
static void touch(size_t pages)
{
    size_t size = pages * 4096;
    char *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(area, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096)
        area[at] = 1;
    munmap(area, size);
}

static void nest(void)
{
    in_none(rounds);
    payoff_region_begin("a");
    in_a(rounds);
    for (int i = 0; i < 4; i++) {
        payoff_region_begin("b");
        in_b(rounds / 2);
        payoff_region_end("b");
    }
    payoff_region_end("a");
}

static void overlap(void)
{
    payoff_region_begin("a");
    payoff_region_begin("a");
    payoff_region_end("a");
    in_a(rounds);
    payoff_region_begin("b");
    payoff_region_end("a");
    in_b(rounds);
    payoff_region_end("b");
    in_none(rounds);
}

static void flicker(void)
{
    for (long i = 0; i < rounds / 200; i++) {
        payoff_region_begin("a");
        in_a(100);
        payoff_region_end("a");
        payoff_region_begin("b");
        in_b(100);
        payoff_region_end("b");
    }
}

static void *wander(void *unused)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    payoff_region_begin("b");
    for (int move = 0, cpu = 0; move < 4; cpu = (cpu + 1) % CPU_SETSIZE) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        cpu_set_t one = { 0 };
        CPU_SET(cpu, &one);
        sched_setaffinity(0, sizeof one, &one);
        in_b(rounds / 4);
        touch(250);
        move++;
    }
    payoff_region_end("b");
    return unused;
}

static void threads(void)
{
    pthread_t workers[2];
    payoff_region_begin("a");
    for (int i = 0; i < 2; i++)
        pthread_create(&workers[i], NULL, wander, NULL);
    in_a(rounds);
    touch(500);
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i], NULL);
    payoff_region_end("a");
}

static void forks(void)
{
    payoff_region_begin("a");
    if (fork() == 0) {
        in_a(rounds);
        payoff_region_end("a");
        in_none(rounds);
        exit(0);
    }
    wait(NULL);
    payoff_region_end("a");
}

static void lingers(void)
{
    payoff_region_begin("a");
    sleep(2);
    payoff_region_end("a");
}

static void misuse(void)
{
    payoff_region_end("never begun");
    payoff_region_begin(NULL);
    payoff_region_begin("b");
    in_b(rounds);
    payoff_region_end("b");
    payoff_region_begin("a");
    in_a(rounds);
    raise(SIGKILL);
}

static void pauses(void)
{
    in_a(rounds);
    payoff_pause();
    payoff_region_begin("paused");
    in_none(rounds);
    touch(3000);
    payoff_region_end("paused");
    payoff_resume();
    in_b(rounds);
}

static void kernel(void)
{
    static char area[1 << 20];
    FILE *zeros = fopen("/dev/zero", "r");
    payoff_region_begin("a");
    while (clock() < CLOCKS_PER_SEC / 2)
        fread(area, sizeof area, 1, zeros);
    payoff_region_end("a");
    payoff_region_begin("b");
    usleep(200000);
    payoff_region_end("b");
}

static void names(void)
{
    char name[400] = "";
    for (int i = 0; i < 100; i++)
        strcat(name, "é");
    payoff_region_begin(name);
    payoff_region_end(name);
    for (int i = 0; i < 1100; i++) {
        snprintf(name, sizeof name, "\033[1m<%d>", i);
        payoff_region_begin(name);
        payoff_region_end(name);
    }
}

// A descriptor that was a counter's becomes standard input's, and none of that may be eaten.
static void closes(void)
{
    errno = EDOM;
    payoff_region_begin("a");
    printf("%d %d\n", errno, dup(0));
    for (int fd = 3; fd < 1100; fd++)
        dup2(0, fd);
    payoff_region_end("a");
    for (int letter; (letter = getchar()) != EOF;)
        putchar(letter);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } uses[] = {
        { "nest", nest },       { "overlap", overlap }, { "flicker", flicker },
        { "threads", threads }, { "forks", forks },     { "misuse", misuse },
        { "pauses", pauses },   { "names", names },     { "closes", closes },
        { "kernel", kernel },   { "lingers", lingers },
    };
    rounds = argc > 2 ? atol(argv[2]) : 1000;
    for (size_t i = 0; argc > 1 && i < sizeof uses / sizeof *uses; i++) {
        if (strcmp(uses[i].name, argv[1]) == 0)
            uses[i].run();
    }
}
