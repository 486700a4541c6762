// Loops that compilers treat in known ways. With an argument, it runs some of them for a while.
#include <stdio.h>

#define COUNT 1000
#define KERNEL __attribute__((noinline))

KERNEL double sum(const double *values, long count)
{
    double total = 0;
    for (long i = 0; i < count; i++) // the loop of sum
        total += values[i];
    return total;
}

KERNEL void axpy(double *y, const double *x, double a, long count)
{
    for (long i = 0; i < count; i++) // the loop of axpy
        y[i] += a * x[i];
}

KERNEL void divide(double *values, double divisor, long count)
{
    for (long i = 0; i < count; i++) // the loop of divide
        values[i] /= divisor;
}

KERNEL void recur(double *values, long count)
{
    for (long i = 1; i < count; i++) // the loop of recur
        values[i] = values[i - 1] * values[i] + 1;
}

KERNEL void damp(float *values, long count)
{
    for (long i = 0; i < count; i++)
        values[i] = values[i] * 0.9;
}

double xs[COUNT], ys[COUNT];

int main(int argc, char **argv)
{
    (void)argv;
    double total = 0;
    for (int round = 0; argc > 1 && round < 100000; round++) { // the outer loop
        total += sum(xs, COUNT - argc);
        axpy(ys, xs, total, COUNT - argc);
        if (round % 8 == 0)
            recur(ys, COUNT - argc);
    }
    printf("%g\n", total);
    return 0;
}
