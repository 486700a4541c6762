// The output lies just over 4 KiB past the input, so loads seem to depend on earlier stores.
// Fix: move the output by half a page.
#include "case.h"

enum {
    COUNT = 1000,
    ROUNDS = 1500000
};

#ifdef FIXED
enum {
    GAP = 1024 + 512
};
#else
enum {
    GAP = 1024 + 3
};
#endif

SEPARATE static void echo(float *out, const float *in, int count)
{
    for (int i = 0; i < count; i++)
        out[i] = 0.5f * in[i] + 0.25f * in[i + 1] + 0.125f * in[i + 2];
}

int main(int argc, char **argv)
{
    (void)argv;
    float *pool = pages(4 * 4096);
    for (int round = 0; round < ROUNDS; round++) {
        pool[round % COUNT] = round % 17;
        echo(pool + GAP, pool, COUNT - argc);
    }
    printf("%.3f\n", pool[GAP + 5]);
}
