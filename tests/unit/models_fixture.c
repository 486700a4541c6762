#include "models_fixture.h"

#include <sys/mman.h>

#include "base/alloc.h"
#include "unit.h"

#define HIERARCHIES 120
#define USUAL_ENTRIES 8000
#define MANY_ENTRIES 140000 // enough for the first level to put its clock back twice

static void *map_zeros(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    return memory;
}

struct models_plan bench_plan(struct models_options options)
{
    static const char *const usual[] = { "32K,8,64", "32K,8,64", "512K,8,64", "8M,16,64" };
    for (size_t level = 0; level < CACHE_LEVELS; level++)
        options.caches[level] = options.caches[level] ?: usual[level];
    struct models_plan plan;
    assert_ok(models_plan_init(&options, &plan));
    return plan;
}

void bench_init(struct bench *bench, struct models_plan plan)
{
    *bench = (struct bench){ .plan = plan, .shared = map_zeros(models_shared_size(&plan)) };
    size_t size;
    const uint8_t *code = models_code(&size);
    bench->code = memcpy(map_zeros(size), code, size);
    assert_int_equal(mprotect(bench->code, size, PROT_READ | PROT_EXEC), 0);
    models_shared_init(&plan, bench->shared);
    for (uint32_t i = 0; i < BENCH_THREADS; i++) {
        bench->threads[i] = map_zeros(models_thread_size(&plan));
        models_thread_init(&plan, bench->threads[i], (uintptr_t)bench->shared, i + 1);
    }
}

void bench_deinit(struct bench *bench)
{
    size_t size;
    models_code(&size);
    munmap(bench->code, size);
    munmap(bench->shared, models_shared_size(&bench->plan));
    array_foreach (thread, bench->threads)
        munmap(*thread, models_thread_size(&bench->plan));
}

void bench_drain(struct bench *bench)
{
    if (bench->drain)
        bench->drain(bench);
    else
        ((void (*)(void *, uint32_t, uint32_t))bench->code)(bench->threads[bench->current], 0,
                                                            bench->pending);
    bench->pending = 0;
}

void bench_switch_to(struct bench *bench, size_t thread)
{
    bench_drain(bench);
    bench->current = thread;
}

void bench_enter(struct bench *bench, uint64_t address, uint32_t tag)
{
    if (bench->pending == TRACE_CAPACITY)
        bench_drain(bench);
    bench->threads[bench->current]->addresses[bench->pending] = address;
    bench->threads[bench->current]->tags[bench->pending++] = tag;
}

void bench_load(struct bench *bench, uint32_t site, uint64_t address, uint32_t size)
{
    bench_enter(bench, address, trace_data_tag(site, size, false));
}

void bench_store(struct bench *bench, uint32_t site, uint64_t address, uint32_t size)
{
    bench_enter(bench, address, trace_data_tag(site, size, true));
}

static void add_counts(void *context, uint32_t site, const struct site_counts *counts)
{
    assert_in_range(site, 1, BENCH_SITES - 1);
    struct site_counts *sum = &((struct bench *)context)->sites[site];
    for (size_t i = 0; i < SITE_COUNTERS; i++)
        sum->counts[i] += counts->counts[i];
    sum->stride_kind = counts->stride_kind;
    sum->stride = counts->stride;
}

uint64_t bench_count(struct bench *bench, uint32_t site, enum site_counter counter)
{
    bench_drain(bench);
    array_foreach (thread, bench->threads)
        models_thread_collect(*thread, add_counts, bench);
    return bench->sites[site].counts[counter];
}

struct naive_cache naive_cache_with(struct level_shape shape)
{
    return (struct naive_cache){ shape, new_array(struct naive_way, shape.sets * shape.ways), 0 };
}

void naive_cache_deinit(struct naive_cache *cache)
{
    free(cache->ways);
}

static bool naive_line_misses(struct naive_cache *cache, uint64_t line)
{
    struct naive_way *set = &cache->ways[line % cache->shape.sets * cache->shape.ways];
    struct naive_way *oldest = set;
    for (struct naive_way *way = set; way < set + cache->shape.ways; way++) {
        if (way->last_use && way->line == line) {
            way->last_use = ++cache->now;
            return false;
        }
        if (way->last_use < oldest->last_use)
            oldest = way;
    }
    *oldest = (struct naive_way){ line, ++cache->now };
    return true;
}

bool naive_cache_misses(struct naive_cache *cache, uint64_t address, uint32_t size)
{
    uint64_t line_size = (uint64_t)1 << cache->shape.line_shift;
    bool misses = false;
    for (uint64_t line = address / line_size; line <= (address + size - 1) / line_size; line++)
        misses |= naive_line_misses(cache, line);
    return misses;
}

#define PICK(random, ...)                                     \
    ({                                                        \
        static const uint64_t choices_[] = { __VA_ARGS__ };   \
        choices_[random_below(random, ARRAY_SIZE(choices_))]; \
    })

static struct models_plan random_plan(struct random *random, enum drain_kind kind)
{
    struct models_plan plan = { .config = { .models = MODEL_CACHE, .drain = kind } };
    struct level_shape *caches = plan.config.caches;
    for (size_t level = 0; level < CACHE_LEVELS; level++) {
        caches[level].sets = level < CACHE_L2 ? PICK(random, 1, 2, 32, 64, 64, 256)
                                              : PICK(random, 5, 64, 1000, 1024, 1536, 4096);
        caches[level].ways = PICK(random, 1, 2, 3, 8, 8, 11, 12, 16, 20, 32);
        caches[level].line_shift = VECTOR_LINE_SHIFT;
        if (kind == DRAIN_PLAIN) {
            caches[level].sets += PICK(random, 0, 0, 1);
            caches[level].ways += PICK(random, 0, 0, 0, 40);
            caches[level].line_shift = PICK(random, 2, 5, 6, 6, 7);
        }
    }
    if (random_below(random, 4) == 0)
        caches[CACHE_L2].sets = 0;
    return plan;
}

// Near a recent address, or a set's span from it, or differing from it in one high bit alone.
static uint64_t random_address(struct random *random, const struct level_shape *caches,
                               uint64_t *recent, size_t recent_count)
{
    uint64_t address = recent[random_below(random, recent_count)];
    struct level_shape shape = caches[random_below(random, CACHE_LEVELS)];
    uint64_t choice = random_below(random, 16);
    if (choice == 0)
        address ^= (uint64_t)1 << (28 + random_below(random, 19));
    else if (choice < 5)
        address += ((uint64_t)shape.sets << shape.line_shift) * random_below(random, 9);
    else if (choice < 8)
        address += random_below(random, 200) - 100;
    address %= ((uint64_t)1 << 47) - TRACE_MAX_SIZE;
    return recent[random_below(random, recent_count)] = address;
}

static void count_naively(struct naive_cache *caches, enum cache_level first, uint64_t address,
                          uint32_t size, uint64_t *counts)
{
    bool is_power_of_two = __builtin_popcount(size) == 1;
    counts[SITE_MISALIGNED] += first == CACHE_D1 && is_power_of_two && address % size;
    if (!naive_cache_misses(&caches[first], address, size))
        return;
    counts[SITE_L1_MISSES]++;
    if (caches[CACHE_L2].shape.sets) {
        if (!naive_cache_misses(&caches[CACHE_L2], address, size))
            return;
        counts[SITE_L2_MISSES]++;
    }
    counts[SITE_LL_MISSES] += naive_cache_misses(&caches[CACHE_LL], address, size);
}

static void compare_on_random_trace(struct random *random, struct bench *bench, size_t entries)
{
    struct naive_cache caches[CACHE_LEVELS];
    for (size_t level = 0; level < CACHE_LEVELS; level++)
        caches[level] = naive_cache_with(bench->plan.config.caches[level]);
    uint64_t expected[BENCH_SITES][SITE_COUNTERS] = { 0 };
    uint64_t recent[256] = { 0 };
    size_t recent_count = PICK(random, 4, 32, 256);
    uint64_t misalignment_odds = PICK(random, 2, 50);
    for (size_t i = 0; i < entries; i++) {
        uint32_t site = 1 + random_below(random, BENCH_SITES - 1);
        uint32_t size = PICK(random, 1, 2, 4, 4, 8, 8, 8, 10, 16, 32, 64);
        uint64_t address = random_address(random, bench->plan.config.caches, recent, recent_count);
        if (random_below(random, misalignment_odds))
            address -= address % size;
        bool is_fetch = site % 4 == 0;
        bench_enter(bench, address,
                    is_fetch ? trace_fetch_tag(site, size) : trace_data_tag(site, size, site % 2));
        count_naively(caches, is_fetch ? CACHE_I1 : CACHE_D1, address, size, expected[site]);
        if (random_below(random, 2000) == 0)
            bench_drain(bench);
    }
    bench_count(bench, 1, SITE_L1_MISSES);
    for (uint32_t site = 1; site < BENCH_SITES; site++)
        assert_memory_equal(bench->sites[site].counts, expected[site], sizeof expected[site]);
    array_foreach (cache, caches)
        naive_cache_deinit(cache);
}

void assert_drain_is_like_naive(enum drain_kind kind, void (*drain)(struct bench *bench))
{
    for (uint64_t seed = 0; seed < HIERARCHIES; seed++) {
        struct random random = { seed };
        AUTO(bench_deinit) struct bench bench;
        bench_init(&bench, random_plan(&random, kind));
        bench.drain = drain;
        compare_on_random_trace(&random, &bench, seed % 16 ? USUAL_ENTRIES : MANY_ENTRIES);
    }
}
