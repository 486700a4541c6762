// Eight functions allocate alike, and one frees for them all.
#include <stdlib.h>

#include "opaque.h"

enum {
    SITES = 8,
    BATCH = 500
};

#define MAKER(n)                           \
    OPAQUE static long *make_##n(void)     \
    {                                      \
        long *block = malloc(24 + 16 * n); \
        *block = n;                        \
        return block;                      \
    }

MAKER(0)
MAKER(1)
MAKER(2)
MAKER(3)
MAKER(4)
MAKER(5)
MAKER(6)
MAKER(7)

int main(void)
{
    static long *(*const makers[SITES])(void) = { make_0, make_1, make_2, make_3,
                                                  make_4, make_5, make_6, make_7 };
    static long *blocks[BATCH];
    for (int round = 0; round < 40000; round++) {
        for (int i = 0; i < BATCH; i++)
            blocks[i] = makers[round % SITES]();
        for (int i = 0; i < BATCH; i++)
            free(blocks[i]);
    }
}
