// Audio frames whose samples follow a header of 2 bytes. Fix: pad the header to a cache line.
#include "case.h"

enum {
    SAMPLES = 1024,
    ROUNDS = 6000000
};

struct frame {
#ifdef FIXED
    short header[32];
#else
    short header[1];
#endif
    short samples[SAMPLES];
};

SEPARATE static void split(const struct frame *restrict in, struct frame *restrict loud,
                           struct frame *restrict quiet)
{
    for (int i = 0; i < SAMPLES; i++) {
        loud->samples[i] = in->samples[i] << 1;
        quiet->samples[i] = in->samples[i] >> 2;
    }
}

int main(void)
{
    struct frame *in = pages(sizeof *in), *loud = pages(sizeof *in), *quiet = pages(sizeof *in);
    for (int round = 0; round < ROUNDS; round++) {
        in->samples[round % SAMPLES] = round % 1000;
        split(in, loud, quiet);
    }
    printf("%d %d\n", loud->samples[7], quiet->samples[9]);
}
