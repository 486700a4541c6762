// The models' state for a process and for each of its threads. payoff and the program see it at
// different addresses, so its parts refer to each other by offset. Zeros are the empty state of
// every large part, so what is never used takes no memory.
#pragma once

#include "runtime/models/cache.h"
#include "runtime/models/trace.h"

#define MAX_HUGE_RANGES 255

struct address_range {
    uint64_t start;
    uint64_t end;
};

struct shared_state {
    // Threads use it without a lock. Two that meet in one set at one instant may lose an update.
    struct cache last_level;
    uint64_t directory_offset;
    uint64_t first_touches_offset;
    uint32_t huge_range_count;
    struct address_range huge_ranges[MAX_HUGE_RANGES]; // in order of address
};

// Counters are looked at only in the groups of sites that have been marked as touched.
#define SITE_GROUP_SHIFT 8
#define SITE_GROUPS (TRACE_MAX_SITES >> SITE_GROUP_SHIFT)

struct thread_state {
    struct trace trace;
    uint8_t is_muted;

    uint32_t id;
    uint64_t shared_address; // as the program sees it
    uint64_t saved_features; // the XSAVE components that a drain could clobber
    bool has_xsavec;
    struct models_config config;

    struct cache caches[CACHE_LL]; // the private levels
    struct cache tlbs[TLB_LEVELS];
    uint64_t predictor_offset;
    uint64_t copies_offset;
    uint64_t locality_offset;
    uint64_t counters_offset;
    uint64_t site_words; // in a site's row of counters

    // For the vector drains, which use a struct first_level in place of the first two caches.
    uint64_t first_level_offset;
    _Alignas(64) int32_t
        hint_indexes[TRACE_CAPACITY + 16]; // of the entries, and some that end them
    uint16_t entries[TRACE_CAPACITY + 1];  // indexes into the chunk

    uint8_t touched_groups[SITE_GROUPS];
};

// One drain's view of it all.
struct drain {
    struct thread_state *thread;
    struct shared_state *shared;
    uint64_t *addresses; // of one chunk
    uint32_t *tags;
    uint32_t count;     // of entries
    uint32_t site_mask; // 0 while muted, which sends every count to site 0
    uint64_t *counters;
    uint64_t site_words;
};

static inline void *state_part(const void *state, uint64_t offset)
{
    return (void *)((uintptr_t)state + offset);
}

static inline struct drain drain_for(struct thread_state *thread, struct shared_state *shared,
                                     uint32_t chunk, uint32_t count)
{
    return (struct drain){
        .thread = thread,
        .shared = shared,
        .addresses = &thread->trace.addresses[(size_t)chunk * TRACE_CAPACITY],
        .tags = &thread->trace.tags[(size_t)chunk * TRACE_CAPACITY],
        .count = count,
        .site_mask = thread->is_muted ? 0 : UINT32_MAX,
        .counters = state_part(thread, thread->counters_offset),
        .site_words = thread->site_words,
    };
}

// The site's row, indexed by enum site_counter.
ALWAYS_INLINE uint64_t *drain_site_counters(const struct drain *drain, uint32_t site)
{
    site &= drain->site_mask;
    drain->thread->touched_groups[site >> SITE_GROUP_SHIFT] = 1;
    return drain->counters + site * drain->site_words;
}

ALWAYS_INLINE uint64_t *drain_counters(const struct drain *drain, uint32_t tag)
{
    return drain_site_counters(drain, trace_site(tag));
}

// Bits for the bytes from `first` to `last` of one line. Past 64 bytes a line, a bit is several.
static inline uint64_t line_byte_mask(uint64_t first, uint64_t last, uint32_t line_shift)
{
    uint64_t offsets = ((uint64_t)1 << line_shift) - 1;
    uint32_t grain = line_shift > 6 ? line_shift - 6 : 0;
    uint64_t from = UINT64_MAX << ((first & offsets) >> grain);
    uint64_t to = UINT64_MAX >> (63 - ((last & offsets) >> grain));
    return from & to;
}

// The last byte up to `last` in the line that holds `address`.
static inline uint64_t last_in_line(uint64_t address, uint64_t last, uint32_t line_shift)
{
    uint64_t end = address | (((uint64_t)1 << line_shift) - 1);
    return end < last ? end : last;
}

// Its high bits are the well-mixed ones.
static inline uint64_t scramble(uint64_t number)
{
    number *= 0x9e3779b97f4a7c15;
    return (number ^ number >> 32) * 0xd6e8feb86659fd93;
}
