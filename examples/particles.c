// Particles slowing in a fluid, with two common faults. Build with -DFIXED to mend them:
//   allocation  neighbours() takes a heap block for a scratch array
//   call        drag() squares with pow(), whose exponent it is given at run time
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    COUNT = 1000,
    STEPS = 30000,
    NEAREST = 4
};

static double position[COUNT];
static double speed[COUNT];
static double force[COUNT];

__attribute__((noinline)) static double mean(const double *values, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    return sum * (1.0 / NEAREST);
}

__attribute__((noinline)) static void neighbours(void)
{
    for (int i = 0; i < COUNT - NEAREST; i++) {
#ifdef FIXED
        double gaps[NEAREST];
#else
        double *gaps = malloc(NEAREST * sizeof *gaps);
        if (!gaps)
            exit(EXIT_FAILURE);
#endif
        for (int j = 0; j < NEAREST; j++)
            gaps[j] = position[i + j + 1] - position[i];
        force[i] = 1e-3 * mean(gaps, NEAREST);
#ifndef FIXED
        free(gaps);
#endif
    }
}

__attribute__((noinline)) static void drag(double exponent)
{
    for (int i = 0; i < COUNT; i++) {
#ifdef FIXED
        force[i] -= 1e-3 * (exponent == 2 ? speed[i] * speed[i] : pow(speed[i], exponent));
#else
        force[i] -= 1e-3 * pow(speed[i], exponent);
#endif
    }
}

int main(int argc, char **argv)
{
    double exponent = argc > 1 ? strtod(argv[1], NULL) : 2;
    for (int i = 0; i < COUNT; i++) {
        position[i] = i;
        speed[i] = 1 + 1e-3 * i;
    }
    for (int step = 0; step < STEPS; step++) {
        neighbours();
        drag(exponent);
        for (int i = 0; i < COUNT - NEAREST; i++) {
            speed[i] += 1e-3 * force[i];
            position[i] += 1e-3 * speed[i];
        }
    }
    printf("The first particle ends at %.3f.\n", position[0]);
    return 0;
}
