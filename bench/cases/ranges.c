// sqrtf() may set errno, which keeps a loop over distances scalar. Fix: -fno-math-errno.
#include "case.h"

#include <math.h>

enum {
    TARGETS = 1500
};

struct targets {
    float east[TARGETS], north[TARGETS], up[TARGETS];
};

SEPARATE static void measure_ranges(const struct targets *targets, float east, float north,
                                    float *restrict range)
{
    for (int i = 0; i < TARGETS; i++) {
        float dx = targets->east[i] - east;
        float dy = targets->north[i] - north;
        float dz = targets->up[i];
        range[i] = sqrtf(dx * dx + dy * dy + dz * dz);
    }
}

int main(void)
{
    struct targets *targets = pages(sizeof *targets);
    float *range = pages(TARGETS * sizeof *range);
    for (int i = 0; i < TARGETS; i++) {
        targets->east[i] = rand() % 9000;
        targets->north[i] = rand() % 9000;
        targets->up[i] = rand() % 400;
    }
    double total = 0;
    for (int step = 0; step < 500000; step++) {
        measure_ranges(targets, step * 0.01f, step * 0.02f, range);
        total += range[step % TARGETS];
    }
    printf("%.6g\n", total);
}
