#include "runtime/models/cache.h"

#define ADDRESS_BITS 47
#define NARROW_KEY_BITS 31 // one is lost to adding 1

static uint32_t floor_log2(uint32_t number)
{
    return 31 - (uint32_t)__builtin_clz(number);
}

bool cache_shape_is_wide(struct level_shape shape)
{
    return shape.line_shift + floor_log2(shape.sets) + NARROW_KEY_BITS < ADDRESS_BITS;
}

struct cache cache_with_shape(struct level_shape shape, bool is_wide)
{
    uint32_t vector = shape.ways <= 8 ? 8 : 16;
    return (struct cache){
        .reciprocal = shape.sets & (shape.sets - 1) ? UINT64_MAX / shape.sets : 0,
        .sets = shape.sets,
        .ways = shape.ways,
        .line_shift = shape.line_shift,
        .set_shift = floor_log2(shape.sets),
        .lanes = (shape.ways + vector - 1) / vector * vector,
        .is_wide = is_wide,
    };
}

size_t cache_keys_size(const struct cache *cache)
{
    return cache_set_place(cache->sets) * cache->lanes * sizeof(uint32_t) << cache->is_wide;
}

static uint32_t *set_of_line(const struct cache *cache, uint64_t line)
{
    uint64_t place = cache_set_place(cache_set_of(cache, line));
    return cache_keys(cache) + (place * cache->lanes << cache->is_wide);
}

static uint64_t key_of_line(const struct cache *cache, uint64_t line)
{
    return cache->is_wide ? ((line + 1) << cache->line_shift) - 1 : cache_narrow_key(cache, line);
}

// Gives the number of ways if the key is absent.
static uint32_t find_way(const struct cache *cache, const uint32_t *set, uint64_t key)
{
    for (uint32_t way = 0; way < cache->ways; way++) {
        if (set[way] == (uint32_t)key && (!cache->is_wide || set[cache->lanes + way] == key >> 32))
            return way;
    }
    return cache->ways;
}

static void push_front(uint32_t *halves, uint32_t last_way, uint32_t half)
{
    for (uint32_t way = last_way; way; way--)
        halves[way] = halves[way - 1];
    halves[0] = half;
}

bool cache_misses_line(struct cache *cache, uint64_t line)
{
    uint32_t *set = set_of_line(cache, line);
    uint64_t key = key_of_line(cache, line);
    uint32_t way = find_way(cache, set, key);
    if (way == 0)
        return false;
    bool is_absent = way == cache->ways;
    push_front(set, way - is_absent, (uint32_t)key);
    if (cache->is_wide)
        push_front(set + cache->lanes, way - is_absent, (uint32_t)(key >> 32));
    return is_absent;
}

bool cache_misses_bytes(struct cache *cache, uint64_t first, uint64_t last)
{
    bool misses = false;
    for (uint64_t line = first >> cache->line_shift; line <= last >> cache->line_shift; line++)
        misses |= cache_misses_line(cache, line);
    return misses;
}

static void remove_way(uint32_t *halves, uint32_t way, uint32_t ways)
{
    for (; way + 1 < ways; way++)
        halves[way] = halves[way + 1];
    halves[way] = 0;
}

bool cache_invalidate(struct cache *cache, uint64_t address)
{
    uint64_t line = address >> cache->line_shift;
    uint32_t *set = set_of_line(cache, line);
    uint32_t way = find_way(cache, set, key_of_line(cache, line));
    if (way == cache->ways)
        return false;
    remove_way(set, way, cache->ways);
    if (cache->is_wide)
        remove_way(set + cache->lanes, way, cache->ways);
    return true;
}
