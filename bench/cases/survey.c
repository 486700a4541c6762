// A parallel search follows a longer stage that runs on one thread. Fix: share that stage too.
#include "case.h"

enum {
    WALKERS = 4096,
    ROUNDS = 10
};

static unsigned steps_to_one(long start)
{
    unsigned long n = (unsigned long)start;
    unsigned steps = 0;
    for (; n > 1; steps++)
        n = (3 * n + 1) >> __builtin_ctzl(3 * n + 1);
    return steps;
}

SEPARATE static void prepare_walkers(unsigned *lengths, long round)
{
#ifdef FIXED
#pragma omp parallel for
#endif
    for (long i = 0; i < WALKERS; i++)
        for (long j = 0; j < 150; j++)
            lengths[i] += steps_to_one(((round * WALKERS + i) * 150 + j) * 2 + 1);
}

SEPARATE static long search(const unsigned *lengths)
{
    long total = 0;
#pragma omp parallel for reduction(+ : total)
    for (long i = 0; i < WALKERS; i++)
        for (long j = 0; j < 40; j++)
            total += steps_to_one((lengths[i] + j) * 2 + 1);
    return total;
}

int main(void)
{
    static unsigned lengths[WALKERS];
    long total = 0;
    for (long round = 0; round < ROUNDS; round++) {
        prepare_walkers(lengths, round);
        total += search(lengths);
    }
    printf("%ld\n", total);
}
