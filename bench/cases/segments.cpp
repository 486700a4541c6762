// Each of 32 queries scans two bitmaps that no cache holds. Fix: all queries on a block at a time.
#include "case.h"

#include <array>
#include <cstdint>
#include <vector>

using Bitmap = std::vector<uint64_t>;

constexpr size_t WORDS = 12 << 20;
constexpr int QUERIES = 32;
#ifdef FIXED
constexpr size_t BLOCK = 1024;
#else
constexpr size_t BLOCK = WORDS;
#endif

// Counts the customers who have every wanted trait and no banned one.
SEPARATE static long count_matches(const uint64_t *traits, const uint64_t *flags, uint64_t wanted,
                                   uint64_t banned)
{
    long matches = 0;
    for (size_t i = 0; i < BLOCK; i++)
        matches += ((~traits[i] & wanted) | (flags[i] & banned)) == 0;
    return matches;
}

int main()
{
    Bitmap traits(WORDS), flags(WORDS);
    for (size_t i = 0; i < WORDS; i++) {
        traits[i] = i * 0x9e3779b97f4a7c15;
        flags[i] = traits[i] >> 23;
    }
    std::array<long, QUERIES> matches{};
    for (int day = 0; day < 4; day++)
        for (size_t first = 0; first < WORDS; first += BLOCK)
            for (int query = 0; query < QUERIES; query++)
                matches[query] += count_matches(&traits[first], &flags[first], query + day, 3);
    long checksum = 0;
    for (long count : matches)
        checksum += count;
    printf("%ld\n", checksum);
}
