// Centres a table of observations one feature at a time, down its columns. Fix: go along the rows.
#include "case.h"

#include <random>
#include <vector>

struct Table {
    size_t rows, columns;
    std::vector<double> cells = std::vector<double>(rows * columns);

    double &operator()(size_t row, size_t column)
    {
        return cells[row * columns + column];
    }
};

SEPARATE static void standardise(Table &table, const std::vector<double> &mean,
                                 const std::vector<double> &weight)
{
#ifdef FIXED
    for (size_t row = 0; row < table.rows; row++)
        for (size_t column = 0; column < table.columns; column++)
#else
    for (size_t column = 0; column < table.columns; column++)
        for (size_t row = 0; row < table.rows; row++)
#endif
            table(row, column) = (table(row, column) - mean[column]) * weight[column];
}

int main()
{
    std::minstd_rand random;
    Table table{ 30'000, 150 };
    for (double &cell : table.cells)
        cell = random() % 1000;
    std::vector<double> mean(table.columns, 1.5), weight(table.columns, 0.995);
    for (int batch = 0; batch < 75; batch++)
        standardise(table, mean, weight);
    printf("%.6f\n", table(12'345, 67));
}
