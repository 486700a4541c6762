// A search looks for its stop file before every move. Fix: look once in 4,096 moves.
#include "case.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <random>
#include <vector>

#ifdef FIXED
constexpr long moves_per_look = 4096;
#else
constexpr long moves_per_look = 1;
#endif

static int roughness_at(const std::vector<int> &order, size_t i)
{
    return std::abs(order[i] - order[i - 1]) + std::abs(order[i] - order[i + 1]);
}

SEPARATE static long improve(std::vector<int> &order, long moves, const std::filesystem::path &stop)
{
    std::mt19937 random;
    std::uniform_int_distribution<size_t> place(1, order.size() - 2);
    long kept = 0;
    for (long move = 0; move < moves; move++) {
        if (move % moves_per_look == 0 && std::filesystem::exists(stop))
            break;
        size_t a = place(random), b = place(random);
        int before = roughness_at(order, a) + roughness_at(order, b);
        std::swap(order[a], order[b]);
        if (roughness_at(order, a) + roughness_at(order, b) < before)
            kept++;
        else
            std::swap(order[a], order[b]);
    }
    return kept;
}

int main()
{
    std::vector<int> order(2000);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::minstd_rand());
    printf("%ld\n", improve(order, 1'500'000, "seating.stop"));
}
