// Rewrites all of its memory, over and over: the costliest case for a snapshot. Prints the longest
// time, in seconds, that one MiB took after the first pass, as a watchdog would see it.
// Usage: rewriter MIB PASSES [huge]
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define MIB (1 << 20)
#define NUMBERS_PER_MIB (MIB / sizeof(double))

// Visible outside, so that the compiler must keep the stores.
double *volatile numbers;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

__attribute__((noinline)) static void fill(double *at, size_t count)
{
    for (size_t i = 0; i < count; i++)
        at[i] = 1;
}

__attribute__((noinline)) static void rewrite(double *at)
{
    for (size_t i = 0; i < NUMBERS_PER_MIB; i++)
        at[i] = at[i] * 0.5 + 1;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    size_t mib = strtoul(argv[1], NULL, 10);
    numbers = aligned_alloc(2 * MIB, mib * MIB);
    if (!numbers)
        return 1;
    if (argc > 3)
        madvise(numbers, mib * MIB, MADV_HUGEPAGE);
    fill(numbers, mib * NUMBERS_PER_MIB);
    double last = now();
    double longest = 0;
    for (size_t step = 0; step < mib * strtoul(argv[2], NULL, 10); step++) {
        rewrite(numbers + step % mib * NUMBERS_PER_MIB);
        double time = now();
        longest = time - last > longest ? time - last : longest;
        last = time;
    }
    printf("%f\n", longest);
}
