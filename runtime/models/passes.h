// The vector drain of the caches, for avx2.c and avx512.c to compile with their own primitives.
//
// Each pass leaves a shorter list of entries: those that miss L1, L2 and LL in turn. Beyond L1,
// two rules make the passes fast:
//
// - A hit on the most recent line of a set changes nothing, and is skipped. Otherwise none branches
//   on whether an access hits, which is what a processor predicts worst.
// - No store's address waits for a lookup. So a pass works on blocks of 64: it finds all the
//   addresses, then collects the answers as bits, then lists them.
//
// The including file defines GROUP, as 8 or 16, and the two functions that are declared here.
#pragma once

#include "runtime/models/first_pass.h"

#define BLOCK 64

// Shifts TRACE_FETCH to its place in the index of a hint.
#define FETCH_HINT_SHIFT (HINT_BITS - 6)
_Static_assert(TRACE_FETCH << FETCH_HINT_SHIFT == 1 << HINT_BITS, "");

// A lookup that is ready to be made.
struct probe {
    uint32_t *set;
    uint32_t halves[2]; // of the key

    uint64_t *arrivals; // counts the misses in the level before
};

// Looks at GROUP entries, and gives the index of each one's hint: NO_HINT if it spans two lines or
// is known to miss. Returns a bit for each that may be misaligned.
ALWAYS_INLINE uint32_t inspect_group(const uint64_t *addresses, const uint32_t *tags,
                                     int32_t *hint_indexes);

// LRU in one set of 8, 16 or 32 lanes. `last_way` is a bit.
ALWAYS_INLINE bool probe_misses(const struct probe *probe, uint32_t last_way, uint32_t lanes,
                                bool is_wide);

// The last block may run on into stale entries.
OUT_OF_LINE void inspect_trace(const struct drain *shared_drain)
{
    const struct drain drain = *shared_drain;
    for (size_t first = 0; first < drain.count; first += BLOCK) {
        uint64_t suspects = 0;
        for (size_t i = first; i < first + BLOCK; i += GROUP) {
            uint64_t bits =
                inspect_group(&drain.addresses[i], &drain.tags[i], &drain.thread->hint_indexes[i]);
            suspects |= bits << i % BLOCK;
        }
        for (; suspects; suspects &= suspects - 1) {
            size_t i = first + (size_t)__builtin_ctzll(suspects);
            if (i < drain.count && access_is_misaligned(drain.addresses[i], drain.tags[i]))
                drain_counters(&drain, drain.tags[i])[SITE_MISALIGNED]++;
        }
    }
}

__attribute__((cold)) OUT_OF_LINE bool straddler_misses(const struct drain *drain,
                                                        struct cache *cache, size_t entry)
{
    uint64_t address = drain->addresses[entry];
    return cache_misses_bytes(cache, address, trace_last_byte(address, drain->tags[entry]));
}

ALWAYS_INLINE void set_key(struct probe *probe, uint64_t key)
{
    __builtin_memcpy(probe->halves, &key, sizeof key);
}

ALWAYS_INLINE void aim_probes(const struct drain *shared_drain, const struct cache *shared_cache,
                              enum site_counter arrivals, const uint16_t *entries, size_t count,
                              struct probe *probes, uint32_t lanes, bool is_wide)
{
    // Copies, which the compiler knows that no store changes.
    const struct drain drain = *shared_drain;
    const struct cache cache = *shared_cache;
    uint32_t *keys = cache_keys(shared_cache);
    size_t set_size = (size_t)lanes << is_wide;
    for (size_t i = 0; i < count; i++) {
        size_t entry = entries[i] & ~STRADDLES;
        uint64_t address = drain.addresses[entry];
        uint64_t line = address >> VECTOR_LINE_SHIFT;
        probes[i].set = keys + cache_set_place(cache_set_of(&cache, line)) * set_size;

        set_key(&probes[i], is_wide ? address | OFFSET_MASK : cache_narrow_key(&cache, line));
        probes[i].arrivals = &drain_counters(&drain, drain.tags[entry])[arrivals];
        __builtin_prefetch(probes[i].set);
    }
}

// Gives a bit for each that missed. Counting here hides the latency of the counters.
ALWAYS_INLINE uint64_t make_probes(const struct drain *drain, struct cache *cache,
                                   const uint16_t *entries, const struct probe *probes,
                                   size_t count, uint32_t lanes, bool is_wide)
{
    uint32_t last_way = 1u << (cache->ways - 1);
    uint64_t missed = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t *arrivals = probes[i].arrivals;
        bool misses = false;
        if (UNLIKELY(entries[i] & STRADDLES))
            misses = straddler_misses(drain, cache, entries[i] & ~STRADDLES);
        else if (is_wide || probes[i].set[0] != probes[i].halves[0])
            misses = probe_misses(&probes[i], last_way, lanes, is_wide);
        ++*arrivals;
        missed |= (uint64_t)misses << i;
    }
    return missed;
}

// Keeps the entries that miss.
ALWAYS_INLINE size_t sift(const struct drain *drain, struct cache *cache,
                          enum site_counter arrivals, size_t total, uint32_t lanes, bool is_wide)
{
    struct thread_state *thread = drain->thread;
    size_t kept = 0;
    for (size_t first = 0; first < total; first += BLOCK) {
        const uint16_t *entries = &thread->entries[first];
        size_t count = total - first < BLOCK ? total - first : BLOCK;
        struct probe probes[BLOCK];
        aim_probes(drain, cache, arrivals, entries, count, probes, lanes, is_wide);
        uint64_t missed = make_probes(drain, cache, entries, probes, count, lanes, is_wide);
        for (; missed; missed &= missed - 1)
            thread->entries[kept++] = entries[__builtin_ctzll(missed)];
    }
    return kept;
}

ALWAYS_INLINE size_t sift_by_lanes(const struct drain *drain, struct cache *cache,
                                   enum site_counter arrivals, size_t count, bool is_wide)
{
    if (cache->lanes == 8)
        return sift(drain, cache, arrivals, count, 8, is_wide);
    if (cache->lanes == 16)
        return sift(drain, cache, arrivals, count, 16, is_wide);
    return sift(drain, cache, arrivals, count, 32, is_wide);
}

OUT_OF_LINE size_t sift_outer_level(const struct drain *drain, struct cache *cache,
                                    enum site_counter arrivals, size_t count)
{
    if (cache->is_wide)
        return sift_by_lanes(drain, cache, arrivals, count, true);
    return sift_by_lanes(drain, cache, arrivals, count, false);
}

static void drain_caches_in_passes(const struct drain *drain)
{
    struct thread_state *thread = drain->thread;
    inspect_trace(drain);
    size_t count = sift_first_level(drain);
    enum site_counter missed = SITE_L1_MISSES;
    if (thread->caches[CACHE_L2].sets) {
        count = sift_outer_level(drain, &thread->caches[CACHE_L2], missed, count);
        missed = SITE_L2_MISSES;
    }
    count = sift_outer_level(drain, &drain->shared->last_level, missed, count);
    for (size_t i = 0; i < count; i++)
        drain_counters(drain, drain->tags[thread->entries[i] & ~STRADDLES])[SITE_LL_MISSES]++;
}
