// Averages 64 long recordings by reading all of them at once. Fix: read four at a time.
#include "case.h"

enum {
    SENSORS = 64,
    LENGTH = 300040,
    ROUNDS = 24
};

#ifdef FIXED
enum {
    AT_ONCE = 4
};
#else
enum {
    AT_ONCE = SENSORS
};
#endif

SEPARATE static void combine(long *restrict total, const long *restrict readings)
{
    for (int first = 0; first < SENSORS; first += AT_ONCE) {
        const long *group = readings + (long)first * LENGTH;
        for (long t = 0; t < LENGTH; t++) {
            long sum = 0;
#pragma GCC unroll 64
            for (long s = 0; s < AT_ONCE; s++)
                sum += group[s * LENGTH + t];
            total[t] += sum;
        }
    }
}

int main(void)
{
    long *readings = pages(sizeof(long[SENSORS][LENGTH])), *total = pages(sizeof(long[LENGTH]));
    for (int round = 0; round < ROUNDS; round++) {
        readings[round * LENGTH] = round;
        combine(total, readings);
    }
    printf("%ld\n", total[0]);
}
