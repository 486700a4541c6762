// One loop with a minimum and a sum.
#include <stdio.h>

#include "opaque.h"

enum {
    N = 2000
};

OPAQUE static double summarize(const double *x)
{
    double least = 1e30, total = 0;
    for (int i = 0; i < N; i++) {
#ifdef ON_ONE_LINE
        least = x[i] < least ? x[i] : least, total += x[i];
#else
        least = x[i] < least ? x[i] : least;
        total += x[i];
#endif
    }
    return total - least;
}

int main(void)
{
    static double x[N];
    double sum = 0;
    for (int pass = 0; pass < 200000; pass++)
        sum += summarize(x);
    printf("%g\n", sum);
}
