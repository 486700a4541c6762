// Channel buffers of exactly 16 KiB all fall in the same cache sets. Fix: pad each by a line.
#include "case.h"

enum {
    CHANNELS = 32,
    FRAMES = 4096
};

struct channel {
    float samples[FRAMES];
#ifdef FIXED
    char padding[64];
#endif
};

// The capture card delivers one sample of each channel in turn.
SEPARATE static void deinterleave(struct channel *channels, const short *input, const float *trim)
{
    for (int frame = 0; frame < FRAMES; frame++)
        for (int channel = 0; channel < CHANNELS; channel++)
            channels[channel].samples[frame] = trim[channel] * *input++;
}

int main(void)
{
    struct channel *channels = pages(CHANNELS * sizeof *channels);
    short *capture = pages(CHANNELS * FRAMES * sizeof *capture);
    float trim[CHANNELS];
    for (int channel = 0; channel < CHANNELS; channel++)
        trim[channel] = 1.0f / (1000 + channel);
    for (int i = 0; i < CHANNELS * FRAMES; i++)
        capture[i] = i * 37 % 2001 - 900;

    double total = 0;
    for (int block = 0; block < 2500; block++) {
        deinterleave(channels, capture, trim);
        total += channels[block % CHANNELS].samples[block % FRAMES];
    }
    printf("%.3f\n", total);
}
