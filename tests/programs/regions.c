// An OpenMP region in which one thread works 0.1 s and the other 0.5 s.
#include <omp.h>
#include <stdio.h>

#include "spin.h"

KEEP static void work(double seconds)
{
    spin(seconds);
}

KEEP static void lopsided(double unit)
{
    fflush(stdout);                 // gcc gives its line to the call of the runtime too
#pragma omp parallel num_threads(2) // the region
    work(omp_get_thread_num() ? 5 * unit : unit);
}

int main(void)
{
    for (int i = 0; i < 2; i++)
        lopsided(0.05);
    return 0;
}
