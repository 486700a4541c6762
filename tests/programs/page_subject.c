// Something for each view of the page: a chain of additions in one function, inlined into another.
#include <stdio.h>
#include <stdlib.h>

enum {
    COUNT = 2000
};

static double values[COUNT];

static inline double sum_of(const double *numbers, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += numbers[i] * numbers[i]; // the chain
    return sum;
}

__attribute__((noinline)) double work(int count)
{
    return sum_of(values, count);
}

int main(int argc, char **argv)
{
    for (int i = 0; i < COUNT; i++)
        values[i] = i;
    double total = 0;
    for (int round = argc > 1 ? atoi(argv[1]) : 1; round > 0; round--) {
        values[0] = round; // lest the call be made only once
        total += work(COUNT);
    }
    printf("%g\n", total);
}
