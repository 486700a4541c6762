// Kernels whose counts can be worked out by hand. Usage: known_counts CASE
#include <immintrin.h>
#include <stdint.h>
#include <sys/mman.h>

#include "require.h"
#include "spin.h"

#define INTEGERS (64 << 20)
#define N 4096

// Loops are as written: neither unrolled nor vectorised.
#define KERNEL(extension) KEEP __attribute__((target(extension))) static void

static _Alignas(4096) double a[N], b[N], c[N], d[N];

KEEP static void sweep(const volatile int32_t *integers, long stride)
{
    for (long i = 0; i < INTEGERS; i += stride)
        (void)integers[i]; // the sweep
}

static void sweep_by(long stride)
{
    void *integers = mmap(NULL, INTEGERS * 4L, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(integers != MAP_FAILED);
    sweep(integers, stride);
}

static void stride_1(void)
{
    sweep_by(1);
}

static void stride_16(void)
{
    sweep_by(16);
}

KEEP static void alternate(void)
{
    const volatile char *bytes = (char *)a;
    for (int i = 0; i < 1000; i++)
        (void)bytes[0], (void)bytes[1024]; // the pair
}

#define TRIAD(name, extension, lanes)                                                  \
    KERNEL(extension) name(void)                                                       \
    {                                                                                  \
        typedef volatile double vector __attribute__((vector_size(8 * lanes)));        \
        for (int i = 0; i < N / lanes; i++)                                            \
            ((vector *)a)[i] = ((vector *)b)[i] + ((vector *)c)[i] * ((vector *)d)[i]; \
    }

TRIAD(triad_sse, "sse2", 2)
TRIAD(triad_avx2, "avx2,fma", 4)
TRIAD(triad_avx512, "avx512f", 8)

KERNEL("sse2") triad_scalar(void)
{
    volatile double *to = a, *x = b, *y = c, *z = d;
    for (int i = 0; i < N; i++)
        to[i] = x[i] + y[i] * z[i];
}

// In each, the active lanes touch three lines that nothing else has.
KERNEL("avx2") lanes_avx2(void)
{
    __m256i mask = _mm256_setr_epi64x(-1, 0, -1, -1);
    __m256i indices = _mm256_setr_epi64x(0, 100, 200, 300);
    __asm__("" : "+x"(mask), "+x"(indices));
    __m256d values = _mm256_setzero_pd();
    values = _mm256_mask_i64gather_pd(values, b, indices, (__m256d)mask, 8);
    _mm256_maskstore_pd(a + 7, mask, values); // but for this, which touches two
    __asm__ volatile("" : : "r"(a), "r"(b) : "memory");
}

KERNEL("avx512f") lanes_avx512(void)
{
    __mmask8 mask = 0x91;
    __m512i indices = _mm512_setr_epi64(0, 100, 200, 300, 400, 500, 600, 700);
    __asm__("" : "+r"(mask), "+v"(indices));
    __m512d values = _mm512_mask_i64gather_pd(_mm512_setzero_pd(), mask, indices, b, 8);
    values = _mm512_mask_add_pd(values, mask, values, values);
    _mm512_mask_i64scatter_pd(a, mask, indices, values, 8);
    __asm__ volatile("" : : "r"(a), "r"(b) : "memory");
}

KEEP static void repeat(void)
{
    void *to = a, *from = b;
    long count = 100;
    __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(count) : : "memory"); // repeated
}

// Of the 64 words, 56 are misaligned and 7 of those span two lines.
KEEP static void misalign(void)
{
    for (int i = 0; i < 64; i++)
        __asm__ volatile("mov (%0), %%rax" : : "r"((char *)a + i) : "rax"); // misaligned
}

KEEP static void triangle(int rows)
{
    for (int i = 1; i <= rows; i++) {
        for (int j = 0; j < i; j++)
            __asm__ volatile("nop");
    }
}

static void triangles(void)
{
    triangle(10);
    triangle(20);
}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    { "stride_1", stride_1 },         { "stride_16", stride_16 },
    { "alternate", alternate },       { "triad_scalar", triad_scalar },
    { "triad_sse", triad_sse },       { "triad_avx2", triad_avx2 },
    { "triad_avx512", triad_avx512 }, { "lanes_avx2", lanes_avx2 },
    { "lanes_avx512", lanes_avx512 }, { "repeat", repeat },
    { "misalign", misalign },         { "triangles", triangles },
};

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    FIND_NAMED(cases, argv[1])->run();
    return 0;
}
