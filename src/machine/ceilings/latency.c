// Measures the caches, memory and TLBs by chasing pointers in an order that no prefetcher foresees.
#include <immintrin.h>

#include "base/clock.h"
#include "base/random.h"
#include "machine/ceilings/probe.h"

#define STEPS 64

// Few enough pages for any second-level TLB.
#define FLUSHED_PAGES 512
#define FLUSHED_LAPS 15

static const unsigned page_counts[] = { 16,  24,  32,   48,   64,   96,   128,  192,  256,  384,
                                        512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 16384 };
#define PAGE_COUNTS ARRAY_SIZE(page_counts)
#define MOST_PAGES (page_counts[PAGE_COUNTS - 1])

// A TLB miss costs more cycles than this, and the noise between two timings less.
#define LEAST_MISS_CYCLES 2

static void chase(uint64_t iterations, void *data)
{
    void *link = *(void **)data;
    while (iterations--)
        __asm__ volatile(".rept %c1\nmov (%0), %0\n.endr" : "+r"(link) : "i"(STEPS) : "memory");
    *(void **)data = link;
}

// Where `spacing` is more than a line, the nodes take the lines in turn, to use every cache set.
static void **node_at(char *area, size_t spacing, size_t index)
{
    return (void **)(area + index * spacing + (index + index / 64) * LINE_BYTES % spacing);
}

// Links the nodes into one ring, by Sattolo's shuffle, and gives one of them.
static void *link_ring(char *area, size_t spacing, size_t count)
{
    struct random random = { count };
    for (size_t i = 0; i < count; i++)
        *node_at(area, spacing, i) = node_at(area, spacing, i);
    for (size_t i = count - 1; i > 0; i--) {
        void **here = node_at(area, spacing, i);
        void **there = node_at(area, spacing, random_below(&random, i));
        void *link = *here;
        *here = *there;
        *there = link;
    }
    return area;
}

static struct reading time_ring(char *area, size_t spacing, size_t count)
{
    void *link = link_ring(area, spacing, count);
    chase(howmany(2 * count, STEPS), &link);
    // A round is a whole lap where it can be, lest the best round be a lucky stretch of the ring.
    struct stopwatch_plan plan = { .round_ns = MIN(MAX(10 * count, 20000), 200000), .rounds = 6 };
    return reading_of_time(stopwatch_measure(chase, &link, &plan), STEPS);
}

static int compare_readings(const void *a, const void *b)
{
    return COMPARE(((const struct reading *)a)->value, ((const struct reading *)b)->value);
}

// The median lap of a ring that has been flushed from every cache, however large those are.
static struct reading time_flushed_ring(char *area)
{
    void *link = link_ring(area, PAGE_BYTES, FLUSHED_PAGES);
    struct reading laps[FLUSHED_LAPS];
    array_foreach (lap, laps) {
        for (size_t i = 0; i < FLUSHED_PAGES; i++)
            _mm_clflush(node_at(area, PAGE_BYTES, i));
        _mm_mfence();
        uint64_t start = clock_now();
        chase(FLUSHED_PAGES / STEPS, &link);
        double ns = (double)(clock_now() - start) / FLUSHED_PAGES;
        *lap = (struct reading){ ns, ns * fmax(stopwatch_ghz(), stopwatch_ghz()), false };
    }
    qsort(laps, FLUSHED_LAPS, sizeof *laps, compare_readings);
    return laps[FLUSHED_LAPS / 2];
}

static char *reserve_chase_area(struct probe_state *probe_state, size_t size)
{
    if (size > probe_state->chase_size) {
        probe_state->chase_area = probe_map(size, true);
        probe_state->chase_size = probe_state->chase_area ? size : 0;
    }
    return probe_state->chase_area;
}

struct reading probe_latency(struct probe_state *probe_state, const struct planned_ceiling *ceiling)
{
    char *area =
        reserve_chase_area(probe_state, MAX(ceiling->working_set, FLUSHED_PAGES * PAGE_BYTES));
    if (!area)
        return NO_READING;
    if (ceiling->key.level == LEVEL_MEMORY)
        return time_flushed_ring(area);
    return time_ring(area, LINE_BYTES, ceiling->working_set / LINE_BYTES);
}

// What a load gains in time when as many lines lie in a small page each, not side by side.
static struct reading time_for_pages(const struct probe_state *probe_state, size_t count)
{
    struct reading spread = time_ring(probe_state->small_pages, PAGE_BYTES, count);
    struct reading packed = time_ring(probe_state->chase_area, LINE_BYTES, count);
    double cycles = spread.by_clock - packed.by_clock;
    return (struct reading){ cycles * spread.value / spread.by_clock, cycles, false };
}

// The position of the last count of pages, from `first` on, before the extra time passes `cycles`
// for good.
static size_t last_within(const struct reading *extras, size_t first, double cycles)
{
    size_t last = PAGE_COUNTS - 1;
    while (last > first && extras[last].by_clock > cycles)
        last--;
    return last;
}

// The extra time is a staircase with a step for each TLB. A step's height is read four positions
// on, at four times the pages, where nearly every load misses.
static void read_tlbs(struct probe_state *probe_state)
{
    struct reading extras[PAGE_COUNTS];
    for (size_t i = 0; i < PAGE_COUNTS; i++)
        extras[i] = time_for_pages(probe_state, page_counts[i]);
    size_t edge = 0;
    double threshold = LEAST_MISS_CYCLES;
    for (size_t level = 0; level < 2; level++) {
        edge = last_within(extras, edge, threshold);
        bool has_step = edge + 1 < PAGE_COUNTS;
        struct reading reach = { (double)(page_counts[edge] * PAGE_BYTES), NAN, false };
        probe_state->tlb_reach[level] = has_step ? reach : NO_READING;
        edge = MIN(edge + 4, PAGE_COUNTS - 1);
        probe_state->tlb_miss[level] = has_step ? extras[edge] : NO_READING;
        threshold = 2.5 * extras[edge].by_clock;
    }
}

struct reading probe_tlb(struct probe_state *probe_state, const struct planned_ceiling *ceiling)
{
    if (!probe_state->small_pages)
        probe_state->small_pages = probe_map(MOST_PAGES * PAGE_BYTES, false);
    if (!probe_state->small_pages || !reserve_chase_area(probe_state, MOST_PAGES * LINE_BYTES))
        return NO_READING;
    if (probe_state->tlb_pass != probe_state->pass)
        read_tlbs(probe_state);
    probe_state->tlb_pass = probe_state->pass;
    bool is_reach = ceiling->key.quantity == QUANTITY_TLB_REACH;
    return (is_reach ? probe_state->tlb_reach : probe_state->tlb_miss)[ceiling->key.level - 1];
}
