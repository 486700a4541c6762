// Two threads with one fault for each finding on threads and the kernel. Name the fault as the
// argument, and build with -DFIXED to mend them all:
//   gcc -O2 -g -fopenmp workers.c -o workers && payoff ./workers lock
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef FIXED
#define IS_FIXED 1
#else
#define IS_FIXED 0
#endif

static pthread_mutex_t total_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t total;

__attribute__((noinline)) static uint64_t stir(uint64_t value, uint64_t rounds)
{
    for (uint64_t i = 0; i < rounds; i++)
        value = (value ^ value >> 29) * 0x9e3779b97f4a7c15;
    return value;
}

// The fix computes before it takes the lock.
static void *add_to_total(void *unused)
{
    for (uint64_t i = 0; i < 2000; i++) {
        uint64_t part = IS_FIXED ? stir(i, 100000) : 0;
        pthread_mutex_lock(&total_lock);
        total += IS_FIXED ? part : stir(i, 100000);
        pthread_mutex_unlock(&total_lock);
    }
    return unused;
}

static void run_two(void *(*start)(void *))
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, start, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void lock(void)
{
    run_two(add_to_total);
}

// The later steps cost more. The fix deals them out one at a time, and not in two halves.
static void imbalance(void)
{
#pragma omp parallel for num_threads(2) reduction(+ : total) schedule(static, IS_FIXED ? 1 : 500)
    for (uint64_t step = 0; step < 1000; step++)
        total += stir(step, step * step);
}

// The fix shares out the first loop too.
static void serial(void)
{
#ifdef FIXED
#pragma omp parallel for num_threads(2) reduction(+ : total)
#endif
    for (uint64_t step = 0; step < 3000; step++)
        total += stir(step, 100000);
#pragma omp parallel for num_threads(2) reduction(+ : total)
    for (uint64_t step = 0; step < 1000; step++)
        total += stir(step, 100000);
}

// The fix makes the outer loop the parallel one.
static void fork_join(void)
{
#ifdef FIXED
#pragma omp parallel for num_threads(2) reduction(+ : total)
#endif
    for (uint64_t row = 0; row < 300000; row++) {
#ifndef FIXED
#pragma omp parallel for num_threads(2) reduction(+ : total)
#endif
        for (uint64_t column = 0; column < 8; column++)
            total += stir(row + column, 50);
    }
}

static void *work_apart(void *unused)
{
    __atomic_fetch_add(&total, stir(1, 200000000), __ATOMIC_RELAXED);
    return unused;
}

// The threads inherit the one CPU that their maker is pinned to. The fix pins nothing.
static void affinity(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (!IS_FIXED)
        sched_setaffinity(0, sizeof one, &one);
    run_two(work_apart);
}

// The fix keeps the buffer.
static void page_faults(void)
{
    size_t size = 48 << 20;
    volatile char *buffer = NULL;
    for (uint64_t pass = 0; pass < 25; pass++) {
        buffer = buffer ?: malloc(size);
        for (size_t i = 0; i < size; i += 1024)
            buffer[i] = 1;
        total += stir(pass, 2000000);
        if (!IS_FIXED) {
            free((void *)buffer);
            buffer = NULL;
        }
    }
}

// The fix lets the C library's buffer fill.
static void syscalls(void)
{
    FILE *log = fopen("/dev/null", "w");
    for (uint64_t i = 0; i < 1500000; i++) {
        total += stir(i, 50);
        fputs("step\n", log);
        if (!IS_FIXED)
            fflush(log);
    }
    fclose(log);
}

// The fix syncs once, at the end.
static void io_wait(void)
{
    char path[] = "journal-XXXXXX";
    int fd = mkstemp(path);
    unlink(path);
    for (uint64_t i = 0; i < 1000; i++) {
        total += stir(i, 50000);
        if (write(fd, &total, sizeof total) < 0 || ((!IS_FIXED || i == 999) && fsync(fd) < 0))
            exit(1);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } faults[] = {
        { "lock", lock },           { "imbalance", imbalance }, { "serial", serial },
        { "fork-join", fork_join }, { "affinity", affinity },   { "page-faults", page_faults },
        { "syscalls", syscalls },   { "io-wait", io_wait },
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        if (argc < 2 || strcmp(argv[1], faults[i].name) == 0)
            faults[i].run();
    }
    printf("%lu\n", total);
    return 0;
}
