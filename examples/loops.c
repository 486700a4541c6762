// One loop for each finding about the core. Name the fault as the argument, and build with -DFIXED
// to mend them all:
//   gcc -O2 -g loops.c -o loops && payoff ./loops division
// For `unoptimized`, build with -O0; its fix is -O2. Not every processor is slowed by `denormals`,
// and on one that issues six operations a cycle, `front-end` gains too little to be reported.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <xmmintrin.h>

#ifdef FIXED
#define IS_FIXED 1
#else
#define IS_FIXED 0
#endif

#define APART __attribute__((noinline))

enum {
    COUNT = 1001,
    MANY = 100000
};

static float input[3 * COUNT];
static float output[COUNT];
static float faint[COUNT];
static uint64_t keys[COUNT];
static uint64_t hashes[256];
static uint8_t noise[MANY];
static uint8_t kept[MANY];

// Not constants, as far as the compiler knows.
static volatile float scale = 1.7F;
static volatile int dimensions = 3;
static volatile uint64_t seed = 3;

APART static void division(void)
{
    float width = scale;
    float height = scale + 1;
    for (int i = 0; i < COUNT; i++)
        output[i] = IS_FIXED ? input[i] * (1 / width) + input[i + 1] * (1 / height)
                             : input[i] / width + input[i + 1] / height;
}

APART static void dependency(void)
{
    float sums[4] = { 0 };
    for (int i = 0; i + 4 <= COUNT; i += 4) {
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++)
            sums[IS_FIXED ? j : 0] += input[i + j];
    }
    output[0] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// The fix does for one function what -O3 -march=native does for all.
#ifdef FIXED
__attribute__((optimize("O3"), target_clones("arch=x86-64-v3", "default")))
#else
APART
#endif
static void
scalar(void)
{
    for (int i = 0; i < COUNT; i++)
        output[i] = ((0.1F * input[i] + 0.2F) * input[i] + 0.3F) * input[i] + 0.4F;
}

// The same polynomial with five multiplications, or with three.
APART static void ports(void)
{
    uint64_t a = seed;
    uint64_t b = seed;
    uint64_t c = seed;
    for (int i = 0; i < COUNT; i++) {
        uint64_t x = keys[i];
        uint64_t square = x * x;
        hashes[noise[i]] =
            IS_FIXED ? ((a * x + b) * x + c) * x + 1 : a * (square * x) + b * square + c * x + 1;
    }
}

APART static void front_end(void)
{
    uint64_t salt = seed;
#ifdef FIXED
#pragma GCC unroll 4
#endif
    for (int i = 0; i < COUNT; i++)
        keys[i] = (hashes[noise[i]] ^ salt) + 5;
}

APART static void short_loop(void)
{
    int count = IS_FIXED ? 3 : dimensions;
    for (int i = 0; i < COUNT; i++) {
        float sum = 0;
#ifdef FIXED
#pragma GCC unroll 3
#endif
        for (int d = 0; d < count; d++)
            sum += input[i * count + d];
        output[i] = sum;
    }
}

APART static void branch(void)
{
    int count = 0;
    for (int i = 0; i < MANY; i++) {
        if (IS_FIXED) {
            kept[count] = noise[i];
            count += noise[i] >= 128;
        } else if (noise[i] >= 128) {
            kept[count++] = noise[i];
        }
    }
}

#ifndef FIXED
APART
#endif
static uint64_t mix(uint64_t key)
{
    return key ^ key >> 7;
}

APART static void call(void)
{
    for (int i = 0; i < COUNT; i++)
        keys[i] = mix(keys[i]);
}

APART static void denormals(void)
{
    if (IS_FIXED)
        _mm_setcsr(_mm_getcsr() | 0x8040);
    float keep = scale / 2;
    for (int i = 0; i < COUNT; i++)
        output[i] = faint[i] * keep + faint[COUNT - 1 - i] * keep;
}

static void make_data(void)
{
    uint64_t state = 1;
    for (int i = 0; i < MANY; i++) {
        state = state * 6364136223846793005 + 1;
        noise[i] = (uint8_t)(state >> 56);
        input[i % (3 * COUNT)] = noise[i];
        faint[i % COUNT] = 1e-41F * (float)noise[i];
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
        int rounds;
    } faults[] = {
        { "division", division, 150000 },    { "dependency", dependency, 500000 },
        { "scalar", scalar, 600000 },        { "ports", ports, 400000 },
        { "front-end", front_end, 1000000 }, { "short-loop", short_loop, 200000 },
        { "branch", branch, 1500 },          { "call", call, 300000 },
        { "denormals", denormals, 300000 },
    };
    make_data();
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        if (argc > 1 && strcmp(argv[1], faults[i].name) != 0)
            continue;
        for (int round = 0; round < faults[i].rounds; round++)
            faults[i].run();
    }
    printf("%.1f %d %lu\n", output[0], kept[0], hashes[0]);
    return 0;
}
