// A flood fill whose queue is a std::list takes a heap node for each cell. Fix: a std::deque.
#include "case.h"

#include <algorithm>
#include <deque>
#include <list>
#include <queue>
#include <vector>

#ifdef FIXED
using Frontier = std::queue<int, std::deque<int>>;
#else
using Frontier = std::queue<int, std::list<int>>;
#endif

constexpr int SIDE = 96, UNSEEN = -1, WALL = -2;

static std::vector<int> walled_floor()
{
    std::vector<int> floor(SIDE * SIDE, WALL);
    for (int y = 1; y < SIDE - 1; y++)
        std::fill_n(&floor[y * SIDE + 1], SIDE - 2, UNSEEN);
    return floor;
}

SEPARATE static void measure_distances(std::vector<int> &floor, int start)
{
    Frontier frontier;
    auto visit = [&](int cell, int distance) {
        if (floor[cell] == UNSEEN) {
            floor[cell] = distance;
            frontier.push(cell);
        }
    };
    for (visit(start, 0); !frontier.empty(); frontier.pop()) {
        int cell = frontier.front(), next = floor[cell] + 1;
        visit(cell - SIDE, next);
        visit(cell - 1, next);
        visit(cell + 1, next);
        visit(cell + SIDE, next);
    }
}

int main()
{
    const std::vector<int> empty = walled_floor();
    std::vector<int> floor;
    long total = 0;
    for (int robot = 0; robot < 8000; robot++) {
        floor = empty;
        measure_distances(floor, SIDE + 1 + robot % (SIDE - 2));
        total += floor[SIDE * SIDE / 2 + 9];
    }
    printf("%ld\n", total);
}
