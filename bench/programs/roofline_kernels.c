// Usage: roofline_kernels triad|product SIZE PASSES
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noipa)) static

KERNEL void triad(double *restrict a, const double *b, const double *c, size_t n)
{
    for (size_t i = 0; i < n; i++)
        a[i] = b[i] + 3 * c[i];
}

KERNEL void product(double *restrict a, const double *b, const double *c, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        for (size_t k = 0; k < n; k++) {
            double factor = b[i * n + k];
            for (size_t j = 0; j < n; j++)
                a[i * n + j] += factor * c[k * n + j];
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    int is_triad = strcmp(argv[1], "triad") == 0;
    size_t n = strtoul(argv[2], NULL, 10);
    size_t count = is_triad ? n : n * n;
    double *all = aligned_alloc(64, 3 * count * sizeof(double));
    for (size_t i = 0; i < 3 * count; i++)
        all[i] = 1;
    for (long pass = atol(argv[3]); pass > 0; pass--)
        (is_triad ? triad : product)(all, all + count, all + 2 * count, n);
    free(all);
}
