// A few seconds of Jacobi sweeps, with OpenMP.
#include <stdio.h>

enum {
    N = 1500,
    SWEEPS = 3000
};

static double grids[2][N][N];

static void sweep(double (*restrict to)[N], double (*restrict from)[N])
{
#pragma omp parallel for
    for (int i = 1; i < N - 1; i++) {
        for (int j = 1; j < N - 1; j++)
            to[i][j] = 0.25 * (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]);
    }
}

int main(void)
{
    for (int i = 0; i < N * N; i++)
        grids[0][i / N][i % N] = grids[1][i / N][i % N] = 1 + i % 7;
    for (int step = 0; step < SWEEPS; step++)
        sweep(grids[~step & 1], grids[step & 1]);
    printf("%g\n", grids[0][N / 2][N / 2]);
    return 0;
}
