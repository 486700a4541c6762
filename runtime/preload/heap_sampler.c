#include "runtime/preload/heap_sampler.h"

#include "runtime/preload/preload.h"
#include "runtime/preload/tracked.h"

// A tracked block costs some microseconds. A class of blocks earns one each NS_PER_BLOCK, and may
// be BURST ahead.
#define NS_PER_BLOCK 1000000
#define BURST 512

// With this many tracked blocks alive, they are earned half as fast.
#define CROWD 4096

// How many blocks of debt double the mean gap.
#define BLOCKS_PER_DOUBLING 8
#define MOST_DOUBLINGS 40

struct budget {
    _Atomic uint64_t paid_until; // the time by which the blocks tracked so far are earned
};

struct thread_draw {
    uint64_t mean_gap; // that the thread's current gap was drawn with; 0 before the first
};

static struct budget small_budget;
static struct budget large_budget;

__thread int64_t heap_sampler_small_bytes;
static __thread int64_t large_bytes;
static __thread struct thread_draw small_thread_draw;
static __thread struct thread_draw large_thread_draw;
static __thread uint64_t random_state;

// Charges for one block, and gives the mean gap that the debt now calls for.
static uint64_t spend(struct budget *budget)
{
    uint64_t now = preload_now();
    uint64_t price = NS_PER_BLOCK + NS_PER_BLOCK * tracked_count() / CROWD;
    uint64_t paid_until = budget->paid_until;
    paid_until = (paid_until > now ? paid_until : now) + price;
    budget->paid_until = paid_until;

    uint64_t debt = (paid_until - now) / price;
    uint64_t doublings = debt > BURST ? (debt - BURST) / BLOCKS_PER_DOUBLING : 0;
    return UINT64_C(1) << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS);
}

// From half to one and a half of the mean: enough to keep out of step with any loop.
static int64_t random_gap(uint64_t mean)
{
    if (!random_state)
        random_state = preload_now();
    random_state = random_state * UINT64_C(6364136223846793005) + 1;
    return (int64_t)(mean / 2 + (random_state >> 20) % mean);
}

// Picture a mark at the end of each gap. A block stands for one mean gap for each mark in it,
// which on average is its size. One that is sure to hold a mark stands for just itself.
static uint64_t weigh(size_t size, uint64_t mean_gap, int64_t *bytes_left)
{
    if (size >= mean_gap + mean_gap / 2)
        return size;
    uint64_t weight = 0;
    for (; *bytes_left <= 0; *bytes_left += random_gap(mean_gap))
        weight += mean_gap;
    return weight;
}

static uint64_t draw(size_t size, struct budget *budget, struct thread_draw *thread_draw,
                     int64_t *bytes_left)
{
    uint64_t weight =
        thread_draw->mean_gap > 1 ? weigh(size, thread_draw->mean_gap, bytes_left) : size;
    uint64_t mean_gap = spend(budget);
    if (mean_gap != thread_draw->mean_gap || *bytes_left <= 0)
        *bytes_left = random_gap(mean_gap);
    thread_draw->mean_gap = mean_gap;
    return weight;
}

// A block that dwarfs those of the flood before it is tracked, however wide the gap has become.
static uint64_t draw_large(size_t size)
{
    static __thread size_t last_size;
    bool stands_out = size / 4 > last_size;
    if (!stands_out && (large_bytes -= (int64_t)size) > 0)
        return 0;
    last_size = size;
    return stands_out ? size : draw(size, &large_budget, &large_thread_draw, &large_bytes);
}

uint64_t heap_sampler_draw(size_t size)
{
    if (!size || size > INT64_MAX / 2)
        return 0;
    if (size < HEAP_LARGE_BLOCK)
        return draw(size, &small_budget, &small_thread_draw, &heap_sampler_small_bytes);
    return draw_large(size);
}
