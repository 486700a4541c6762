// One branch is a toss-up for one caller, and always goes the same way for the other.
#include <stdint.h>

#include "spin.h"

#define TOSSES 100000

static uint64_t state = 88172645463325252;
static volatile int heads;

KEEP static void toss(uint64_t mask)
{
    for (int i = 0; i < TOSSES; i++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        if (state & mask)
            heads++;
    }
}

KEEP static void fairly(void)
{
    toss(64);
    heads++;
}

KEEP static void unfairly(void)
{
    toss(0);
    heads++;
}

int main(void)
{
    fairly();
    unfairly();
    return 0;
}
