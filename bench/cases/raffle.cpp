// std::upper_bound on random keys mispredicts half its steps. Fix: a search that does not branch.
#include "case.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

class WeightedChoice
{
  public:
    explicit WeightedChoice(const std::vector<unsigned> &weights) : ends(weights.size())
    {
        std::partial_sum(weights.begin(), weights.end(), ends.begin());
    }

    unsigned tickets() const
    {
        return ends.back();
    }

    size_t owner_of(unsigned ticket) const
    {
#ifdef FIXED
        size_t first = 0;
        for (size_t left = ends.size(); left > 1; left -= left / 2)
            first += ends[first + left / 2 - 1] <= ticket ? left / 2 : 0;
        return first;
#else
        return std::upper_bound(ends.begin(), ends.end(), ticket) - ends.begin();
#endif
    }

  private:
    std::vector<unsigned> ends;
};

SEPARATE static void draw(const WeightedChoice &choice, std::vector<unsigned> &wins, unsigned seed)
{
    for (int prize = 0; prize < 1'000'000; prize++) {
        seed = seed * 1664525 + 1013904223;
        wins[choice.owner_of(uint64_t(seed) * choice.tickets() >> 32)]++;
    }
}

int main()
{
    std::minstd_rand random;
    std::vector<unsigned> weights(1000), wins(weights.size());
    std::generate(weights.begin(), weights.end(), [&] { return 1 + random() % 100; });
    WeightedChoice choice(weights);
    for (int round = 0; round < 25; round++)
        draw(choice, wins, random());
    printf("%lu\n", std::inner_product(wins.begin(), wins.end(), weights.begin(), 0UL));
}
