#include "runtime/models/streaks.h"

#include <stddef.h>

#include "runtime/models/state.h"

#define MOST_PROBES 16
#define EXACT_BITS 6

static uint64_t key_of(const struct open_streak *streak)
{
    uint32_t bits = 64 - (uint32_t)__builtin_clzll(streak->length);
    uint64_t dropped = bits > EXACT_BITS ? bits - EXACT_BITS : 0;
    uint64_t rounded = dropped << EXACT_BITS | streak->length >> dropped;
    return (uint64_t)streak->site << STREAK_SITE_SHIFT | rounded << 2 |
           (streak->is_first ? STREAK_FIRST : 0) | (streak->is_taken ? STREAK_TAKEN : 0);
}

static void finish(struct streaks *streaks, const struct open_streak *streak)
{
    uint64_t key = key_of(streak);
    uint64_t start = scramble(key) >> (64 - STREAK_SLOT_BITS);
    streaks->has_classes = true;
    for (uint64_t at = start; at < start + MOST_PROBES; at++) {
        struct streak_class *class = &streaks->classes[at % STREAK_SLOTS];
        if (class->key && class->key != key)
            continue;
        class->key = key;
        class->count++;
        class->total_length += streak->length;
        return;
    }
}

static struct open_streak *find_open(struct streaks *streaks, uint32_t site, bool is_taken)
{
    for (uint32_t at = site; at < site + MOST_PROBES; at++) {
        struct open_streak *streak = &streaks->open[at % STREAK_SLOTS];
        if (!streak->site)
            *streak = (struct open_streak){ site, is_taken, .is_first = true };
        if (streak->site == site)
            return streak;
    }
    return NULL;
}

void streaks_follow(struct streaks *streaks, const uint32_t *tags, uint32_t count, bool is_muted)
{
    for (const uint32_t *tag = tags; tag < tags + count; tag++) {
        if (*tag & TRACE_INDIRECT || !trace_site(*tag))
            continue;
        bool is_taken = *tag & TRACE_TAKEN;
        struct open_streak *streak = find_open(streaks, trace_site(*tag), is_taken);
        if (!streak)
            continue;
        if (streak->is_taken != is_taken) {
            if (!is_muted)
                finish(streaks, streak);
            *streak = (struct open_streak){ streak->site, .is_taken = is_taken };
        }
        streak->length++;
    }
}
