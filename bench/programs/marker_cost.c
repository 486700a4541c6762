// Prints the nanoseconds for one marker, and for one clock_gettime(), which is the yardstick.
// Each is the median of many short batches.
#include <payoff.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BATCHES 201
#define PAIRS 5000

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

static void mark(void)
{
    payoff_region_begin("assemble");
    payoff_region_end("assemble");
}

static void read_clock(void)
{
    now();
    now();
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double cost(void (*pair)(void), int batches)
{
    double costs[BATCHES];
    for (int batch = 0; batch < batches; batch++) {
        double start = now();
        for (int i = 0; i < PAIRS; i++)
            pair();
        costs[batch] = (now() - start) / (2 * PAIRS);
    }
    qsort(costs, batches, sizeof *costs, compare);
    return costs[batches / 2];
}

// With any argument it takes one batch, for the simulator.
int main(int argc, char **argv __attribute__((unused)))
{
    payoff_region_begin("step");
    double marker = cost(mark, argc > 1 ? 1 : BATCHES);
    payoff_region_end("step");
    printf("%f %f\n", marker, cost(read_clock, BATCHES));
}
