// A few seconds of matrix products by OpenBLAS.
#include <stdio.h>

enum {
    N = 1500,
    PRODUCTS = 20
};

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
            const double *, const int *, const double *, const int *, const double *, double *,
            const int *);

static double a[N * N], b[N * N], c[N * N];

int main(void)
{
    for (int i = 0; i < N * N; i++)
        a[i] = b[i] = i % 7;
    const int n = N;
    const double one = 1;
    for (int i = 0; i < PRODUCTS; i++)
        dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &one, c, &n);
    printf("%g\n", c[N]);
    return 0;
}
