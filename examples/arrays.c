// One loop for each finding about memory. Name the fault as the argument, and build with -DFIXED to
// mend them all:
//   gcc -O2 -g arrays.c -o arrays && payoff ./arrays stride
// Not every processor is slowed by `aliasing`, and `tlb` needs transparent huge pages. The loop
// of `bandwidth` is brief beside the faults that set its array up, and may go unreported.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef FIXED
#define IS_FIXED 1
#else
#define IS_FIXED 0
#endif

#define APART __attribute__((noinline))

enum {
    POOL_BYTES = 128 << 20,
    LARGE_POOL_BYTES = 1 << 30,
    POOL_WORDS = POOL_BYTES / sizeof(uint64_t),
    HUGE_PAGE = 2 << 20
};

typedef uint64_t pair __attribute__((vector_size(16), aligned(1), may_alias));

APART static void stride(uint64_t *pool)
{
    enum {
        SIDE = 1501
    };
    for (int i = 0; i < SIDE; i++) {
        for (int j = 0; j < SIDE; j++)
            pool[IS_FIXED ? i * SIDE + j : j * SIDE + i] += 3;
    }
}

APART static void conflict(uint64_t *pool)
{
    enum {
        ROW = IS_FIXED ? 512 + 8 : 512
    };
    for (int row = 0; row < 201; row++)
        pool[row * ROW] += 3;
}

APART static void aliasing(uint64_t *pool)
{
    volatile uint64_t *from = pool;
    volatile uint64_t *to = pool + (IS_FIXED ? 512 + 256 : 512 + 2);
    for (int i = 0; i < 500; i++)
        to[i] = from[i] * 7919;
}

APART static void misaligned(uint64_t *pool)
{
    pair *pairs = (pair *)((char *)pool + (IS_FIXED ? 48 : 56));
#pragma GCC unroll 4
    for (int line = 0; line < 200; line++)
        pairs[4 * line] += 3;
}

// One line in each page: they fit in the caches, but their pages do not fit in the TLB.
APART static void tlb(uint64_t *pool)
{
    enum {
        PAGES = 4096
    };
    uint64_t page = 0;
    for (int i = 0; i < PAGES; i++)
        page = (5 * page + 1 + pool[page * 512 + (page >> 5) % 64 * 8]) % PAGES;
    pool[1] = page;
}

struct node {
    struct node *next;
    uint64_t value;
};

APART static void latency(uint64_t *pool)
{
    enum {
        NODES = 1 << 19
    };
    struct node *nodes = (struct node *)pool;
    if (!nodes->next) {
        for (uint64_t i = 0; i < NODES; i++)
            nodes[i].next = &nodes[(IS_FIXED ? i + 1 : i * 1664525 + 12345) % NODES];
    }
    uint64_t sum = 0;
    for (const struct node *node = nodes->next; node != nodes; node = node->next)
        sum += node->value;
    nodes->value = sum;
}

APART static void reuse(uint64_t *pool)
{
    enum {
        BLOCK = IS_FIXED ? 2048 : POOL_WORDS
    };
    for (uint64_t *block = pool; block < pool + POOL_WORDS; block += BLOCK) {
        for (uint64_t pass = 0; pass < 9; pass++) {
#pragma GCC unroll 4
            for (int i = 0; i < BLOCK; i++)
                block[i] += pass;
        }
    }
}

// Each value is read once, so the fix is to store it in fewer bytes.
APART static void bandwidth(uint64_t *pool)
{
    enum {
        WORDS = LARGE_POOL_BYTES / sizeof(uint64_t) / (IS_FIXED ? 4 : 1)
    };
    uint64_t sum = 0;
    for (int i = 0; i < WORDS; i++)
        sum += pool[i];
    pool[0] = sum;
}

APART static void streams(uint64_t *pool)
{
    enum {
        ROWS = 48,
        LENGTH = 300040,
        AT_ONCE = IS_FIXED ? 4 : ROWS
    };
    for (int first = 0; first < ROWS; first += AT_ONCE) {
        for (int i = 0; i < LENGTH; i++) {
            uint64_t sum = 0;
#pragma GCC unroll 48
            for (long row = 0; row < AT_ONCE; row++)
                sum += pool[(first + row) * LENGTH + i];
            pool[ROWS * LENGTH + i] += sum;
        }
    }
}

static uint64_t *make_pool(size_t size, int advice)
{
    uint64_t *pool = aligned_alloc(HUGE_PAGE, size);
    if (!pool)
        exit(EXIT_FAILURE);
    madvise(pool, size, advice);
    explicit_bzero(pool, size);
    return pool;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(uint64_t *pool);
        int rounds;
    } faults[] = {
        { "stride", stride, 100 },
        { "conflict", conflict, 400000 },
        { "aliasing", aliasing, 1000000 },
        { "misaligned", misaligned, 3000000 },
        { "tlb", tlb, 4000 },
        { "latency", latency, 30 },
        { "reuse", reuse, 8 },
        { "bandwidth", bandwidth, 3 },
        { "streams", streams, 40 },
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        if (argc > 1 && strcmp(argv[1], faults[i].name) != 0)
            continue;
        int has_small_pages = faults[i].run == tlb && !IS_FIXED;
        size_t size = faults[i].run == bandwidth ? LARGE_POOL_BYTES : POOL_BYTES;
        uint64_t *pool = make_pool(size, has_small_pages ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
        for (int round = 0; round < faults[i].rounds; round++)
            faults[i].run(pool);
        free(pool);
    }
    return 0;
}
