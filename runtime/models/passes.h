// The vector drain of the caches, for avx2.c and avx512.c to compile with their own primitives.
//
// Whether an access hits is what a processor predicts worst, so no pass branches on it. Each pass
// takes a list of entries and leaves a shorter one: first those that are not in the line that
// their set used last, then those that miss L1, L2 and LL in turn.
//
// The including file defines:
//
//     GROUP                 how many entries inspect_group() takes, 8 or 16
//     inspect_group()       their slots in `recent`, and which straddle lines or are misaligned
//     set_misses()          LRU in one set of 8, 16 or 32 lanes
#pragma once

#include "runtime/models/drain.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// The filter keeps the last address for each class of sets. An access to that address's line is a
// hit on the most recent line of its set, so it changes nothing.
struct filter {
    uint32_t line_shift;
    uint32_t offset_mask; // within a line
    uint32_t class_mask;
};

struct group_facts {
    uint32_t straddling; // a bit for each entry
    uint32_t misaligned;
};

ALWAYS_INLINE struct group_facts inspect_group(struct filter filter, const uint64_t *addresses,
                                               const uint32_t *tags, uint32_t *slots);
ALWAYS_INLINE bool set_misses(uint32_t *set, uint64_t key, uint32_t ways, uint32_t lanes,
                              bool is_wide);

static struct filter filter_for(const struct cache *caches)
{
    // Classes must not split a set, so their number divides both numbers of sets.
    uint32_t classes = caches[CACHE_I1].sets | caches[CACHE_D1].sets | TRACE_FETCH;
    uint32_t line_shift = caches[CACHE_D1].line_shift;
    return (struct filter){ line_shift, (1u << line_shift) - 1, (classes & -classes) - 1 };
}

ALWAYS_INLINE uint32_t slot_of(struct filter filter, uint64_t line, uint32_t tag)
{
    return ((uint32_t)line & filter.class_mask) | (tag & TRACE_FETCH);
}

// For an entry of any kind. Returns whether it passes.
ALWAYS_INLINE bool filter_entry(struct thread_state *thread, struct filter filter, size_t entry)
{
    uint64_t address = thread->trace.addresses[entry];
    uint32_t tag = thread->trace.tags[entry];
    uint64_t line = address >> filter.line_shift;
    uint64_t *recent = &thread->recent[slot_of(filter, line, tag)];
    bool passes = (*recent ^ ~address) > filter.offset_mask;
    *recent = ~address;
    while (line++ < trace_last_byte(address, tag) >> filter.line_shift) {
        thread->recent[slot_of(filter, line, tag)] = ~(line << filter.line_shift);
        passes = true;
    }
    return passes;
}

static void count_misaligned(const struct drain *drain, const uint64_t *bitmap, size_t entries)
{
    for (size_t first = 0; first < entries; first += 64) {
        for (uint64_t bits = bitmap[first / 64]; bits; bits &= bits - 1) {
            uint32_t tag = drain->thread->trace.tags[first + (size_t)__builtin_ctzll(bits)];
            drain_counters(drain, tag)[SITE_MISALIGNED]++;
        }
    }
}

static size_t filter_trace(const struct drain *drain, uint16_t *passed)
{
    struct thread_state *thread = drain->thread;
    const struct trace *trace = &thread->trace;
    struct filter filter = filter_for(thread->caches);
    uint64_t misaligned[TRACE_CAPACITY / 64 + 1];
    size_t grouped = drain->count / GROUP * GROUP;
    misaligned[grouped / 64] = 0;
    size_t count = 0;
    for (size_t first = 0; first < grouped; first += GROUP) {
        uint32_t slots[GROUP];
        struct group_facts facts =
            inspect_group(filter, &trace->addresses[first], &trace->tags[first], slots);
        __builtin_memcpy((char *)misaligned + first / 8, &facts.misaligned, GROUP / 8);
        if (UNLIKELY(facts.straddling)) {
            for (size_t entry = first; entry < first + GROUP; entry++) {
                passed[count] = (uint16_t)entry;
                count += filter_entry(thread, filter, entry);
            }
            continue;
        }
        __asm__("" : "+m"(slots)); // loads are cheaper than extracting lanes
#pragma GCC unroll 16
        for (size_t i = 0; i < GROUP; i++) {
            uint64_t inverse = ~trace->addresses[first + i];
            uint64_t *recent = &thread->recent[slots[i]];
            passed[count] = (uint16_t)(first + i);
            count += (*recent ^ inverse) > filter.offset_mask;
            *recent = inverse;
        }
    }
    count_misaligned(drain, misaligned, grouped);
    for (size_t entry = grouped; entry < drain->count; entry++) {
        if (access_is_misaligned(trace->addresses[entry], trace->tags[entry]))
            drain_counters(drain, trace->tags[entry])[SITE_MISALIGNED]++;
        passed[count] = (uint16_t)entry;
        count += filter_entry(thread, filter, entry);
    }
    return count;
}

ALWAYS_INLINE bool access_misses(const struct cache *cache, uint32_t *keys, uint64_t address,
                                 uint32_t tag, uint32_t lanes, bool is_wide)
{
    uint64_t line = address >> cache->line_shift;
    uint64_t last_line = trace_last_byte(address, tag) >> cache->line_shift;
    bool misses = false;
    do {
        uint32_t *set = keys + (cache_set_of(cache, line) * lanes << is_wide);
        misses |= set_misses(set, cache_key_of(cache, line), cache->ways, lanes, is_wide);
    } while (UNLIKELY(line++ < last_line));
    return misses;
}

// I1 and D1 have sets of one size, so one loop serves both and keeps their misses in order.
ALWAYS_INLINE size_t sift_first_level(struct thread_state *thread, uint16_t *entries, size_t count,
                                      uint32_t lanes)
{
    size_t missed = 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t entry = entries[i];
        uint32_t tag = thread->trace.tags[entry];
        const struct cache *cache = &thread->caches[tag & TRACE_FETCH ? CACHE_I1 : CACHE_D1];
        bool misses = access_misses(cache, cache_keys(cache), thread->trace.addresses[entry], tag,
                                    lanes, true);
        entries[missed] = entry;
        missed += misses | access_is_known_miss(tag);
    }
    return missed;
}

// Also counts the misses that brought the entries here, which hides the counters' latency.
ALWAYS_INLINE size_t sift_level(const struct drain *shared_drain, const struct cache *shared_cache,
                                enum site_counter arrivals, uint16_t *entries, size_t count,
                                uint32_t lanes, bool is_wide)
{
    // Copies, which the compiler knows that no store changes.
    const struct drain drain = *shared_drain;
    const struct cache cache = *shared_cache;
    uint32_t *keys = cache_keys(shared_cache);
    size_t missed = 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t entry = entries[i];
        uint32_t tag = drain.thread->trace.tags[entry];
        drain_counters(&drain, tag)[arrivals]++;
        entries[missed] = entry;
        missed +=
            access_misses(&cache, keys, drain.thread->trace.addresses[entry], tag, lanes, is_wide);
    }
    return missed;
}

static size_t sift_first_levels(struct thread_state *thread, uint16_t *entries, size_t count)
{
    uint32_t lanes = thread->caches[CACHE_D1].lanes;
    if (lanes == 8)
        return sift_first_level(thread, entries, count, 8);
    if (lanes == 16)
        return sift_first_level(thread, entries, count, 16);
    return sift_first_level(thread, entries, count, 32);
}

ALWAYS_INLINE size_t sift_by_lanes(const struct drain *drain, const struct cache *cache,
                                   enum site_counter arrivals, uint16_t *entries, size_t count,
                                   bool is_wide)
{
    if (cache->lanes == 8)
        return sift_level(drain, cache, arrivals, entries, count, 8, is_wide);
    if (cache->lanes == 16)
        return sift_level(drain, cache, arrivals, entries, count, 16, is_wide);
    return sift_level(drain, cache, arrivals, entries, count, 32, is_wide);
}

static size_t sift_outer_level(const struct drain *drain, const struct cache *cache,
                               enum site_counter arrivals, uint16_t *entries, size_t count)
{
    if (cache->is_wide)
        return sift_by_lanes(drain, cache, arrivals, entries, count, true);
    return sift_by_lanes(drain, cache, arrivals, entries, count, false);
}

static void drain_caches_in_passes(const struct drain *drain)
{
    struct thread_state *thread = drain->thread;
    uint16_t *entries = thread->entries;
    size_t count = filter_trace(drain, entries);
    count = sift_first_levels(thread, entries, count);
    enum site_counter missed = SITE_L1_MISSES;
    if (thread->caches[CACHE_L2].sets) {
        count = sift_outer_level(drain, &thread->caches[CACHE_L2], missed, entries, count);
        missed = SITE_L2_MISSES;
    }
    count = sift_outer_level(drain, &drain->shared->last_level, missed, entries, count);
    for (size_t i = 0; i < count; i++)
        drain_counters(drain, thread->trace.tags[entries[i]])[SITE_LL_MISSES]++;
}
