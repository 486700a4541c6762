// Loops whose counts for one iteration can be read from the source. The argument names one, and it
// runs for some tenths of a second of CPU time.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KERNEL __attribute__((noinline, noclone, optimize("no-tree-vectorize"))) static

// Twice the size of any L2.
#define ROWS 1024
#define COLUMNS 1032

static double a[ROWS * COLUMNS], b[ROWS * COLUMNS], c[ROWS * COLUMNS];
static unsigned char coins[1 << 20];
static volatile long sink;
static pthread_barrier_t barrier;

KERNEL void triad(double *out, long n)
{
    for (long i = 0; i < n; i++) // triad
        out[i] = b[i] + 3 * c[i];
}

KERNEL void column(long first)
{
    for (long i = 0; i < ROWS; i++) // column
        a[i * COLUMNS + first] += 1;
}

KERNEL void count_to(long n)
{
    for (long i = 0; i < n; i++) // count_to
        sink = i;
}

KERNEL void toss(void)
{
    for (size_t i = 0; i < sizeof coins; i++) { // toss
        if (coins[i])
            sink = 1;
    }
}

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void *work_in_step(void *out)
{
    for (int round = 0; round < 1500; round++) {
        triad(out, ROWS * COLUMNS / 4);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void run_once(const char *name)
{
    if (!strcmp(name, "triad")) {
        triad(a, 100000);
    } else if (!strcmp(name, "column")) {
        for (long first = 0; first < COLUMNS; first += 8)
            column(first);
    } else if (!strcmp(name, "trips")) {
        // Of twenty instances, 5 have 1 iteration, 12 have 20 and 3 have 500.
        for (int i = 0; i < 20000; i++)
            count_to(i % 20 < 5 ? 1 : i % 20 < 17 ? 20 : 500);
    } else if (!strcmp(name, "toss")) {
        toss();
    }
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof coins; i++)
        coins[i] = rand() >> 8 & 1;
    for (size_t i = 0; i < ROWS * COLUMNS; i++)
        a[i] = b[i] = c[i] = 1;
    if (!strcmp(argv[1], "threads")) {
        pthread_t other;
        pthread_barrier_init(&barrier, NULL, 2);
        pthread_create(&other, NULL, work_in_step, a + ROWS * COLUMNS / 2);
        work_in_step(a);
        return pthread_join(other, NULL);
    }
    for (int phase = 1; phase < argc; phase++) {
        for (double end = cpu_seconds() + 0.45; cpu_seconds() < end;)
            run_once(argv[phase]);
    }
}
