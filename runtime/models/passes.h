// The vector drain of the caches, for avx2.c and avx512.c to compile with their own primitives.
//
// Each pass leaves a shorter list of entries: first those that are not in the line that their set
// used last, then those that miss L1, L2 and LL in turn. Two rules make the passes fast:
//
// - None branches on whether an access hits, which is what a processor predicts worst.
// - No store's address waits for a lookup. Where speculative store bypass is off, as under many
//   hypervisors, each load waits for the address of every store before it. So a pass works on
//   blocks of 64: it finds all the addresses, then collects the answers as bits, then lists them.
//
// The including file defines GROUP, as 8 or 16, and the two functions that are declared here.
#pragma once

#include "runtime/models/drain.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define OUT_OF_LINE __attribute__((noinline)) static

#define BLOCK 64
#define OFFSET_MASK ((1u << VECTOR_LINE_SHIFT) - 1)

// Marks an entry in a list whose access spans two lines.
#define STRADDLES ((size_t)0x8000)

// A bit for each entry.
struct entry_facts {
    uint64_t straddling;
    uint64_t misaligned;
};

// A lookup that is ready to be made.
struct probe {
    uint32_t *set;
    uint32_t halves[2]; // of the key
    uint32_t last_way;  // as a bit
    uint64_t *arrivals; // counts the misses in the level before
};

// Looks at GROUP entries, and gives each one's slot_of().
ALWAYS_INLINE struct entry_facts inspect_group(uint32_t class_mask, const uint64_t *addresses,
                                               const uint32_t *tags, uint32_t *slots);

// LRU in one set of 8, 16 or 32 lanes.
ALWAYS_INLINE bool probe_misses(const struct probe *probe, uint32_t lanes, bool is_wide);

// The filter keeps the last address for each class of sets. An access to that address's line is a
// hit on the most recent line of its set, so it changes nothing. A class must not split a set.
static uint32_t class_mask_for(const struct cache *caches)
{
    return (caches[CACHE_I1].sets - 1) & (caches[CACHE_D1].sets - 1) & (TRACE_FETCH - 1);
}

ALWAYS_INLINE uint32_t slot_of(uint32_t class_mask, uint64_t address, uint32_t tag)
{
    return ((uint32_t)address >> VECTOR_LINE_SHIFT & class_mask) | (tag & TRACE_FETCH);
}

// Appends a bit that says whether the address left the line. Compilers take twice the instructions.
ALWAYS_INLINE uint64_t note_recent(uint64_t bits, uint64_t *recent, uint64_t address)
{
    uint64_t difference = *recent ^ address;
    *recent = address;
    __asm__("cmp %1, %2; adc %0, %0"
            : "+r"(bits)
            : "r"(difference), "r"((uint64_t)OFFSET_MASK)
            : "cc");
    return bits;
}

ALWAYS_INLINE uint64_t reverse_bits(uint64_t bits)
{
    bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
    bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
    bits = (bits & 0x0f0f0f0f0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(bits);
}

ALWAYS_INLINE struct entry_facts inspect_block(const struct trace *trace, uint32_t class_mask,
                                               size_t first, uint32_t *slots)
{
    struct entry_facts block = { 0 };
#pragma GCC unroll 8
    for (size_t i = 0; i < BLOCK; i += GROUP) {
        struct entry_facts group = inspect_group(class_mask, &trace->addresses[first + i],
                                                 &trace->tags[first + i], &slots[i]);
        block.straddling |= group.straddling << i;
        block.misaligned |= group.misaligned << i;
    }
    return block;
}

// Gives a bit for each entry of the block that is not in its class's last line.
ALWAYS_INLINE uint64_t filter_block(struct thread_state *thread, uint32_t class_mask, size_t first,
                                    const uint32_t *slots, uint64_t straddling)
{
    const uint64_t *addresses = &thread->trace.addresses[first];
    uint64_t moved = 0;
    for (size_t i = 0; i < BLOCK; i += 8) {
        if (UNLIKELY(straddling >> i & 0xff)) {
            for (size_t j = i; j < i + 8; j++) {
                uint32_t tag = thread->trace.tags[first + j];
                uint64_t last = trace_last_byte(addresses[j], tag);
                moved = note_recent(moved, &thread->recent[slots[j]], addresses[j]);
                thread->recent[slot_of(class_mask, last, tag)] = last;
            }
            continue;
        }
        uint32_t held[8]; // all loaded before any store
#pragma GCC unroll 8
        for (size_t j = 0; j < 8; j++)
            held[j] = ((const volatile uint32_t *)slots)[i + j];
#pragma GCC unroll 8
        for (size_t j = 0; j < 8; j++)
            moved = note_recent(moved, &thread->recent[held[j]], addresses[i + j]);
    }
    return reverse_bits(moved) | straddling;
}

// Fills the last block with accesses to the last entry's last byte, which the filter drops.
static void pad_trace(struct trace *trace, size_t count)
{
    for (size_t i = count; i % BLOCK; i++) {
        trace->addresses[i] = trace_last_byte(trace->addresses[i - 1], trace->tags[i - 1]);
        trace->tags[i] = trace->tags[i - 1] & TRACE_FETCH;
    }
}

OUT_OF_LINE size_t filter_trace(const struct drain *drain)
{
    struct thread_state *thread = drain->thread;
    uint32_t class_mask = class_mask_for(thread->caches);
    pad_trace(&thread->trace, drain->count);
    size_t count = 0;
    for (size_t first = 0; first < drain->count; first += BLOCK) {
        uint32_t slots[BLOCK];
        struct entry_facts facts = inspect_block(&thread->trace, class_mask, first, slots);
        uint64_t passed = filter_block(thread, class_mask, first, slots, facts.straddling);
        for (; passed; passed &= passed - 1) {
            size_t i = (size_t)__builtin_ctzll(passed);
            thread->entries[count++] =
                (uint16_t)(first + i + (facts.straddling >> i & 1) * STRADDLES);
        }
        for (uint64_t bits = facts.misaligned; bits; bits &= bits - 1) {
            uint32_t tag = thread->trace.tags[first + (size_t)__builtin_ctzll(bits)];
            drain_counters(drain, tag)[SITE_MISALIGNED]++;
        }
    }
    return count;
}

// With no cache given, it is the entry's first level.
__attribute__((cold)) OUT_OF_LINE bool straddler_misses(struct thread_state *thread,
                                                        struct cache *cache, size_t entry)
{
    uint64_t address = thread->trace.addresses[entry];
    uint32_t tag = thread->trace.tags[entry];
    cache = cache ?: &thread->caches[tag & TRACE_FETCH ? CACHE_I1 : CACHE_D1];
    return cache_misses_bytes(cache, address, trace_last_byte(address, tag));
}

ALWAYS_INLINE void set_key(struct probe *probe, uint64_t key)
{
    __builtin_memcpy(probe->halves, &key, sizeof key);
}

// I1 and D1 have sets of one size, so one pass serves both and keeps their misses in order.
// Gives a bit for each entry that is known to miss.
ALWAYS_INLINE uint64_t aim_at_first_level(const struct thread_state *thread,
                                          const uint16_t *entries, size_t count,
                                          struct probe *probes, uint32_t lanes)
{
    const struct cache *d1 = &thread->caches[CACHE_D1];
    const struct cache *i1 = &thread->caches[CACHE_I1];
    const struct {
        uint32_t *keys;
        uint32_t set_mask;
        uint32_t last_way;
    } levels[] = { { cache_keys(d1), d1->sets - 1, 1u << (d1->ways - 1) },
                   { cache_keys(i1), i1->sets - 1, 1u << (i1->ways - 1) } };
    uint64_t known = 0;
    for (size_t i = count; i--;) {
        size_t entry = entries[i];
        uint64_t address = thread->trace.addresses[entry & ~STRADDLES];
        uint32_t tag = thread->trace.tags[entry & ~STRADDLES];
        size_t level = (tag & TRACE_FETCH) / TRACE_FETCH;
        uint64_t place = cache_set_place(address >> VECTOR_LINE_SHIFT & levels[level].set_mask);
        probes[i].set = levels[level].keys + place * lanes * 2;
        probes[i].last_way = levels[level].last_way;
        set_key(&probes[i], address | OFFSET_MASK);
        known = known * 2 + access_is_known_miss(tag);
    }
    return known;
}

ALWAYS_INLINE void aim_at_outer_level(const struct drain *shared_drain,
                                      const struct cache *shared_cache, enum site_counter arrivals,
                                      const uint16_t *entries, size_t count, struct probe *probes)
{
    // Copies, which the compiler knows that no store changes.
    const struct drain drain = *shared_drain;
    const struct cache cache = *shared_cache;
    uint32_t *keys = cache_keys(shared_cache);
    size_t set_size = (size_t)cache.lanes << cache.is_wide;
    for (size_t i = 0; i < count; i++) {
        size_t entry = entries[i] & ~STRADDLES;
        uint64_t address = drain.thread->trace.addresses[entry];
        uint64_t line = address >> VECTOR_LINE_SHIFT;
        probes[i].set = keys + cache_set_place(cache_set_of(&cache, line)) * set_size;
        probes[i].last_way = 1u << (cache.ways - 1);
        set_key(&probes[i], cache.is_wide ? address | OFFSET_MASK : cache_narrow_key(&cache, line));
        probes[i].arrivals = &drain_counters(&drain, drain.thread->trace.tags[entry])[arrivals];
        __builtin_prefetch(probes[i].set);
    }
}

// Gives a bit for each that missed. Counting here hides the latency of the counters.
ALWAYS_INLINE uint64_t make_probes(struct thread_state *thread, struct cache *outer,
                                   const uint16_t *entries, const struct probe *probes,
                                   size_t count, uint32_t lanes, bool is_wide)
{
    uint64_t missed = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t *arrivals = outer ? probes[i].arrivals : NULL;
        bool misses = UNLIKELY(entries[i] & STRADDLES)
                          ? straddler_misses(thread, outer, entries[i] & ~STRADDLES)
                          : probe_misses(&probes[i], lanes, is_wide);
        if (outer)
            ++*arrivals;
        missed |= (uint64_t)misses << i;
    }
    return missed;
}

// Keeps the entries that miss `outer`, or with NULL the first level.
ALWAYS_INLINE size_t sift(const struct drain *drain, struct cache *outer,
                          enum site_counter arrivals, size_t total, uint32_t lanes, bool is_wide)
{
    struct thread_state *thread = drain->thread;
    size_t kept = 0;
    for (size_t first = 0; first < total; first += BLOCK) {
        const uint16_t *entries = &thread->entries[first];
        size_t count = total - first < BLOCK ? total - first : BLOCK;
        struct probe probes[BLOCK];
        uint64_t missed = 0;
        if (outer)
            aim_at_outer_level(drain, outer, arrivals, entries, count, probes);
        else
            missed = aim_at_first_level(thread, entries, count, probes, lanes);
        missed |= make_probes(thread, outer, entries, probes, count, lanes, is_wide);
        for (; missed; missed &= missed - 1)
            thread->entries[kept++] = entries[__builtin_ctzll(missed)];
    }
    return kept;
}

ALWAYS_INLINE size_t sift_by_lanes(const struct drain *drain, struct cache *outer,
                                   enum site_counter arrivals, size_t count, bool is_wide)
{
    uint32_t lanes = (outer ?: &drain->thread->caches[CACHE_D1])->lanes;
    if (lanes == 8)
        return sift(drain, outer, arrivals, count, 8, is_wide);
    if (lanes == 16)
        return sift(drain, outer, arrivals, count, 16, is_wide);
    return sift(drain, outer, arrivals, count, 32, is_wide);
}

OUT_OF_LINE size_t sift_first_level(const struct drain *drain, size_t count)
{
    return sift_by_lanes(drain, NULL, SITE_COUNTERS, count, true);
}

__attribute__((nonnull)) OUT_OF_LINE size_t sift_outer_level(const struct drain *drain,
                                                             struct cache *cache,
                                                             enum site_counter arrivals,
                                                             size_t count)
{
    if (cache->is_wide)
        return sift_by_lanes(drain, cache, arrivals, count, true);
    return sift_by_lanes(drain, cache, arrivals, count, false);
}

static void drain_caches_in_passes(const struct drain *drain)
{
    struct thread_state *thread = drain->thread;
    size_t count = sift_first_level(drain, filter_trace(drain));
    enum site_counter missed = SITE_L1_MISSES;
    if (thread->caches[CACHE_L2].sets) {
        count = sift_outer_level(drain, &thread->caches[CACHE_L2], missed, count);
        missed = SITE_L2_MISSES;
    }
    count = sift_outer_level(drain, &drain->shared->last_level, missed, count);
    for (size_t i = 0; i < count; i++)
        drain_counters(drain,
                       thread->trace.tags[thread->entries[i] & ~STRADDLES])[SITE_LL_MISSES]++;
}
