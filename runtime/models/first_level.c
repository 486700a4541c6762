#include "runtime/models/first_level.h"

// The stamp of a slot that only pads its set, which is thus never the oldest.
#define NEVER_OLDEST UINT16_MAX

static uint32_t lanes_for(const struct level_shape *shapes)
{
    uint32_t lanes = 8;
    while (lanes < shapes[CACHE_I1].ways || lanes < shapes[CACHE_D1].ways)
        lanes *= 2;
    return lanes;
}

// One set's worth comes first, for slot 0.
uint64_t first_level_slots(const struct level_shape *shapes)
{
    return (1 + (uint64_t)shapes[CACHE_D1].sets + shapes[CACHE_I1].sets) * lanes_for(shapes);
}

static struct stamped_cache add_cache(struct first_level *level, uint32_t first_slot,
                                      struct level_shape shape)
{
    for (uint32_t i = 0; i < shape.sets * level->lanes; i++) {
        level->lines[first_slot + i] = NO_LINE;
        level->stamps[first_slot + i] = i % level->lanes < shape.ways ? 0 : NEVER_OLDEST;
    }
    return (struct stamped_cache){ first_slot, shape.sets - 1, shape.ways };
}

void first_level_init(struct first_level *level, const struct level_shape *shapes)
{
    level->lanes = lanes_for(shapes);
    level->cache_count = 2;
    level->clock = 1;
    level->lines[0] = NO_LINE;
    level->caches[0] = add_cache(level, level->lanes, shapes[CACHE_D1]);
    level->caches[1] =
        add_cache(level, (1 + shapes[CACHE_D1].sets) * level->lanes, shapes[CACHE_I1]);
}

void first_level_admit_filler(struct first_level *level)
{
    level->lines[level->caches[1].first_slot] = 0;
    level->cache_count = 1;
}

static void replace_with_ranks(uint16_t *stamps, uint32_t ways)
{
    uint16_t ranks[MOST_VECTOR_WAYS];
    for (uint32_t way = 0; way < ways; way++) {
        uint32_t older = 0;
        for (uint32_t other = 0; other < ways; other++)
            older += stamps[other] < stamps[way];
        ranks[way] = (uint16_t)older;
    }
    for (uint32_t way = 0; way < ways; way++)
        ((volatile uint16_t *)stamps)[way] = ranks[way]; // or it would become a call to memcpy()
}

// Stamps are 16 bits wide, so that one instruction finds the oldest of eight. Only their order
// within a set matters, so the clock can be put back.
void first_level_make_time(struct first_level *level, uint32_t ticks)
{
    if (level->clock + ticks < NEVER_OLDEST)
        return;
    for (uint32_t i = 0; i < level->cache_count; i++) {
        const struct stamped_cache *cache = &level->caches[i];
        for (uint32_t set = 0; set <= cache->set_mask; set++)
            replace_with_ranks(&level->stamps[cache->first_slot + set * level->lanes], cache->ways);
    }
    level->clock = MOST_VECTOR_WAYS;
}
