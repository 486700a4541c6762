// The peer of `payoff machine` where likwid-bench does not run. Prints the best of several rounds.
//     ceilings load|store|copy|triad BYTES    GB/s, with BYTES of arrays for each OpenMP thread
//     ceilings dgemm|sgemm                    GFLOP/s of OpenBLAS
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ROUNDS 5
#define ROUND_BYTES (512L << 20)
#define ORDER 2304
#define PAGE 4096

// BLAS's Fortran interface needs no header.
typedef void gemm(const char *, const char *, const int *, const int *, const int *, const void *,
                  const void *, const int *, const void *, const int *, const void *, void *,
                  const int *);
gemm dgemm_, sgemm_;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// These bytes make a small normal number, be it a float or a double.
static void *allocate(size_t size)
{
    return memset(aligned_alloc(PAGE, (size / PAGE + 1) * PAGE), 0x3f, size);
}

__attribute__((noinline)) static void sweep(char kernel, double *restrict a,
                                            const double *restrict b, const double *restrict c,
                                            long count)
{
    if (kernel == 'l') {
        for (long i = 0; i < count; i += __BIGGEST_ALIGNMENT__ / 8) {
            typedef double vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
            (void)*(volatile vector *)&a[i];
        }
    }
    for (long i = 0; kernel == 's' && i < count; i++)
        a[i] = 3;
    for (long i = 0; kernel == 'c' && i < count; i++)
        a[i] = b[i];
    for (long i = 0; kernel == 't' && i < count; i++)
        a[i] = b[i] + 3 * c[i];
}

static double bandwidth(char kernel, long bytes)
{
    long arrays = kernel == 't' ? 3 : 1 + (kernel == 'c');
    long count = bytes / arrays / 512 * 64;
    long sweeps = ROUND_BYTES / bytes + 1;
    double best = 0, start = 0, moved = 0;
#pragma omp parallel
    {
        double *a = allocate(8 * count), *b = allocate(8 * count), *c = allocate(8 * count);
#pragma omp atomic
        moved += 8.0 * (double)(count * arrays * sweeps);
        for (int round = 0; round < ROUNDS; round++) {
#pragma omp barrier
#pragma omp single
            start = now();
            for (long i = 0; i < sweeps; i++)
                sweep(kernel, a, b, c, count);
#pragma omp barrier
#pragma omp single
            best = fmax(best, moved / (now() - start));
        }
    }
    return best;
}

static double flops(gemm *multiply)
{
    const int n = ORDER;
    size_t size = sizeof(double) * n * n;
    void *a = allocate(size), *b = allocate(size), *c = allocate(size), *scale = allocate(8);
    double best = 0;
    for (int round = 0; round < 2; round++) {
        double start = now();
        multiply("N", "N", &n, &n, &n, scale, a, &n, b, &n, scale, c, &n);
        best = fmax(best, 2.0 * n * n * n / (now() - start));
    }
    return best;
}

int main(int argc, char **argv)
{
    if (argc == 2)
        printf("%g\n", flops(argv[1][0] == 'd' ? dgemm_ : sgemm_) / 1e9);
    else if (argc == 3)
        printf("%g\n", bandwidth(argv[1][0], atol(argv[2])) / 1e9);
    return argc != 2 && argc != 3;
}
