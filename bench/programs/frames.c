// Computes for a while at the bottom of a stack of DEPTH frames, each of FRAME_BYTES.

#ifndef DEPTH
#define DEPTH 300
#define FRAME_BYTES 64
#endif

__attribute__((noinline)) static void compute(void)
{
    for (long i = 0; i < 4000000000; i++)
        __asm__ volatile("");
}

__attribute__((noinline)) static int descend(int depth)
{
    volatile char frame[FRAME_BYTES];
    frame[0] = (char)depth;
    if (depth)
        descend(depth - 1);
    else
        compute();
    return frame[0];
}

int main(void)
{
    return descend(DEPTH) != (char)DEPTH;
}
