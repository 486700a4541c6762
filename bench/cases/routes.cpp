// Lists each cell's neighbours in a new std::vector. Fix: reuse one.
#include "case.h"

#include <vector>

constexpr int SIDE = 64;

static void list_neighbours(int cell, std::vector<int> &found)
{
    for (int step : { -SIDE, -1, 1, SIDE })
        if (cell + step >= 0 && cell + step < SIDE * SIDE)
            found.push_back(cell + step);
}

SEPARATE static void spread(std::vector<unsigned> &cost)
{
#ifdef FIXED
    std::vector<int> neighbours;
#endif
    for (int cell = 0; cell < SIDE * SIDE; cell++) {
#ifdef FIXED
        neighbours.clear();
#else
        std::vector<int> neighbours;
#endif
        list_neighbours(cell, neighbours);
        for (int neighbour : neighbours)
            cost[cell] += cost[neighbour] >> 3;
    }
}

int main()
{
    std::vector<unsigned> cost(SIDE * SIDE, 100);
    for (int round = 0; round < 3000; round++)
        spread(cost);
    printf("%u\n", cost[99]);
}
