// std::transform of floats, one at a time. Fix: build for vectors.
#include "case.h"

#include <algorithm>
#include <vector>

SEPARATE static void mix(std::vector<float> &bus, const std::vector<float> &track, float gain)
{
    std::transform(bus.begin(), bus.end(), track.begin(), bus.begin(), [gain](float a, float b) {
        return std::min(0.5f * a + gain * b * (1 - b * b), 1.0f);
    });
}

int main()
{
    std::vector<float> bus(2003), track(2003, 0.3f);
    for (int round = 0; round < 300000; round++)
        mix(bus, track, round % 3 * 0.25f);
    printf("%.3f\n", bus[5]);
}
