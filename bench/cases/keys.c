// A polynomial hash that forms each power anew, and so queues for the one multiplier.
// Fix: Horner's rule.
#include "case.h"

enum {
    COUNT = 1024,
    ROUNDS = 200000
};

SEPARATE static void hash_keys(unsigned long *hashes, const unsigned long *keys,
                               const unsigned long *c)
{
    unsigned long c1 = c[1], c2 = c[2], c3 = c[3], c4 = c[4], c5 = c[5];
    for (int i = 0; i < COUNT; i++) {
        unsigned long x = keys[i];
#ifdef FIXED
        hashes[i] = ((((c5 * x + c4) * x + c3) * x + c2) * x + c1) * x;
#else
        unsigned long x2 = x * x, x3 = x2 * x, x4 = x2 * x2, x5 = x4 * x;
        hashes[i] = c1 * x + c2 * x2 + c3 * x3 + c4 * x4 + c5 * x5;
#endif
    }
}

int main(void)
{
    static unsigned long keys[COUNT], hashes[COUNT], coefficients[6];
    for (int round = 0; round < ROUNDS; round++) {
        keys[round % COUNT] = (unsigned long)round;
        coefficients[round % 6] += hashes[5] | 1;
        hash_keys(hashes, keys, coefficients);
    }
    printf("%lu\n", hashes[3]);
}
