// Applies a 3 by 3 matrix whose order is known only at run time. Fix: make the order a constant.
#include "case.h"

#include <numeric>
#include <random>
#include <string>
#include <vector>

struct Transform {
    size_t order;
    std::vector<float> entries;
};

SEPARATE static void pose(const Transform &bone, const std::vector<float> &rest,
                          std::vector<float> &posed)
{
#ifdef FIXED
    constexpr size_t order = 3;
#else
    const size_t order = bone.order;
#endif
    for (size_t vertex = 0; vertex + order <= rest.size(); vertex += order)
        for (size_t axis = 0; axis < order; axis++) {
            const float *row = &bone.entries[axis * order];
            posed[vertex + axis] = std::inner_product(row, row + order, &rest[vertex], 0.0f);
        }
}

int main(int argc, char **argv)
{
    size_t order = argc > 1 ? std::stoul(argv[1]) : 3;
    std::minstd_rand random;
    std::uniform_real_distribution<float> unit(-1, 1);
    Transform bone{ order, std::vector<float>(order * order) };
    std::vector<float> rest(1000 * order), posed(rest.size());
    for (float &coordinate : rest)
        coordinate = unit(random);
    double drift = 0;
    for (int frame = 0; frame < 150'000; frame++) {
        for (float &entry : bone.entries)
            entry = unit(random);
        pose(bone, rest, posed);
        drift += posed[frame % posed.size()];
    }
    printf("%.2f\n", drift);
}
