// Smooths one channel at a time, and each sample waits for the last. Fix: all channels in step.
#include "case.h"

#include <array>
#include <cmath>
#include <vector>

constexpr int CHANNELS = 8, FRAMES = 400;
using Frame = std::array<float, CHANNELS>;

static float follow(float level, float sample)
{
    return level + 0.05f * (std::fabs(sample) - level);
}

SEPARATE static Frame track_levels(const std::vector<Frame> &block, Frame levels)
{
#ifdef FIXED
    for (const Frame &frame : block)
        for (int channel = 0; channel < CHANNELS; channel++)
#else
    for (int channel = 0; channel < CHANNELS; channel++)
        for (const Frame &frame : block)
#endif
            levels[channel] = follow(levels[channel], frame[channel]);
    return levels;
}

int main()
{
    std::vector<Frame> block(FRAMES);
    for (Frame &frame : block)
        for (float &sample : frame)
            sample = rand() % 2000 - 1000;
    Frame levels{};
    double total = 0;
    for (int round = 0; round < 180000; round++) {
        levels = track_levels(block, levels);
        total += levels[round % CHANNELS];
    }
    printf("%.6g\n", total);
}
