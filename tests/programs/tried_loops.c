// Two hot loops that payoff can edit. The time that it claims halves if a line is added to total().
#include <stdio.h>

#define N 512

static float grid[N][N];

static const int first_line = __LINE__;
__attribute__((noipa)) static float total(const float *values, int count)
{
    float sum = 0;
    for (int i = 0; i < count; i++) // sum
        sum += values[i];
    return sum;
}
static const int last_line = __LINE__;

__attribute__((noipa)) static void raise_all(float rows[N][N], int size)
{
    for (int j = 0; j < size; j++)
        for (int i = 0; i < size; i++) // columns
            rows[i][j] += 1;
}

int main(void)
{
    float sum = 0;
    for (int pass = 0; pass < 20; pass++) {
        raise_all(grid, N);
        for (int i = 0; i < 4 * N; i++)
            sum = total(grid[i % N], N);
    }
    printf("sum %.1f\ntook %d s\n", sum, last_line - first_line > 8 ? 1 : 2);
}
