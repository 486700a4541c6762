// Twenty-four delay lines of 8 KiB are written at one position, in one cache set. Fix: pad them.
#include "case.h"

#include <array>
#include <random>
#include <vector>

constexpr size_t length = 2048;

struct DelayLine {
    std::array<float, length> samples;
#ifdef FIXED
    std::array<char, 64> padding;
#endif
};

SEPARATE static void feed(std::vector<DelayLine> &lines, const std::vector<float> &feedback,
                          const std::vector<float> &input)
{
    size_t position = 0;
    for (float sample : input) {
        for (size_t line = 0; line < lines.size(); line++) {
            float &slot = lines[line].samples[position];
            slot = slot * feedback[line] + sample;
        }
        position = (position + 1) % length;
    }
}

int main()
{
    std::minstd_rand random;
    std::uniform_real_distribution<float> level(0.1f, 0.9f);
    std::vector<DelayLine> lines(24);
    std::vector<float> feedback(lines.size()), input(48'000);
    for (float &gain : feedback)
        gain = level(random);
    for (float &sample : input)
        sample = level(random);
    for (int second = 0; second < 130; second++)
        feed(lines, feedback, input);
    printf("%.5f\n", lines[5].samples[100]);
}
