// Two tasks keep their summaries side by side in one cache line. Fix: align each to a line.
#include "case.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <future>
#include <random>
#include <vector>

#ifdef FIXED
struct alignas(64) Summary {
#else
struct Summary {
#endif
    std::array<uint32_t, 7> by_quarter_second{};
    uint32_t slowest = 0;
};

SEPARATE static void summarise(const std::vector<uint32_t> &delays, int days, Summary &summary)
{
    for (int day = 0; day < days; day++)
        for (uint32_t delay : delays) {
            summary.by_quarter_second[std::min(delay / 250, 6u)]++;
            summary.slowest = std::max(summary.slowest, delay);
        }
}

int main()
{
    std::minstd_rand random;
    std::vector<uint32_t> east(5000), west(5000);
    std::generate(east.begin(), east.end(), [&] { return random() % 1800; });
    std::generate(west.begin(), west.end(), [&] { return random() % 1700; });
    alignas(64) std::array<Summary, 2> summaries;
    constexpr int days = 25'000;
    auto other = std::async(std::launch::async, [&] { summarise(west, days, summaries[1]); });
    summarise(east, days, summaries[0]);
    other.get();
    for (const Summary &summary : summaries)
        printf("%u %u\n", summary.by_quarter_second[2], summary.slowest);
}
