// Runs one loop for about a second, and prints the median nanoseconds of an iteration.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KERNEL __attribute__((noipa))

enum {
    ROUNDS = 21
};

KERNEL static void divide(double *a, const double *b, const double *c, long n)
{
    for (long i = 0; i < n; i++)
        a[i] = b[i] / c[i];
}

KERNEL static void sum(double *a, const double *b, const double *c, long n)
{
    double total = *c;
    for (long i = 0; i < n; i++)
        total += b[i];
    *a = total;
}

KERNEL static void read_lines(double *a, const double *b, const double *c, long n)
{
    double total = *c;
    for (long i = 0; i < n; i++)
        total += b[8 * i];
    *a = total;
}

KERNEL static void triad(double *a, const double *b, const double *c, long n)
{
    for (long i = 0; i < n; i++)
        a[i] = b[i] + 3 * c[i];
}

static const struct kernel {
    const char *name;
    void (*run)(double *, const double *, const double *, long);
    long elements;
    long iterations;
    long passes; // in each round
} kernels[] = {
    { "divide", divide, 1000, 1000, 30000 },
    { "sum", sum, 2000, 2000, 25000 },
    { "triad-L1", triad, 1200, 1200, 80000 },
    { "triad-L2", triad, 8000, 8000, 12000 },
    { "read-memory", read_lines, 1 << 24, 1 << 21, 8 },
    { "triad-memory", triad, 1 << 23, 1 << 23, 6 },
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    const struct kernel *kernel = kernels;
    while (argc > 1 && strcmp(kernel->name, argv[1]) != 0)
        kernel++;
    long n = kernel->elements + 24;
    double *data = malloc(3 * n * sizeof *data);
    for (long i = 0; i < 3 * n; i++)
        data[i] = 1.5;

    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double began = now();
        for (long pass = 0; pass < kernel->passes; pass++)
            kernel->run(data, data + n, data + 2 * n, kernel->iterations);
        times[round] = (now() - began) / (double)(kernel->passes * kernel->iterations);
    }
    qsort(times, ROUNDS, sizeof *times, compare);
    printf("%.5f\n", times[ROUNDS / 2]);
    free(data);
    return 0;
}
