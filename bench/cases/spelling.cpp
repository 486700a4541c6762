// Edit distances through a class template, built without optimisation. Fix: -O2.
#include "case.h"

#include <algorithm>
#include <string>
#include <vector>

template <typename Cell> class Table
{
  public:
    Table(size_t rows, size_t columns) : columns(columns), cells(rows * columns)
    {
    }

    Cell &operator()(size_t row, size_t column)
    {
        return cells[row * columns + column];
    }

  private:
    size_t columns;
    std::vector<Cell> cells;
};

SEPARATE static int edit_distance(const std::string &from, const std::string &to, Table<int> &cost)
{
    for (size_t i = 0; i <= from.size(); i++)
        cost(i, 0) = i;
    for (size_t j = 0; j <= to.size(); j++)
        cost(0, j) = j;
    for (size_t i = 1; i <= from.size(); i++)
        for (size_t j = 1; j <= to.size(); j++) {
            int replace = cost(i - 1, j - 1) + (from[i - 1] != to[j - 1]);
            cost(i, j) = std::min(replace, std::min(cost(i - 1, j), cost(i, j - 1)) + 1);
        }
    return cost(from.size(), to.size());
}

int main()
{
    constexpr size_t LENGTH = 40;
    std::vector<std::string> titles(150);
    unsigned seed = 5;
    for (std::string &title : titles)
        while (title.size() < LENGTH) {
            seed = seed * 1664525 + 1013904223;
            title += 'a' + (seed >> 28);
        }
    Table<int> cost(LENGTH + 1, LENGTH + 1);
    long total = 0;
    for (const std::string &from : titles)
        for (const std::string &to : titles)
            total += edit_distance(from, to, cost);
    printf("%ld\n", total);
}
