// The vector drains' pass through I1 and D1, which first_level.h describes. It needs only AVX2.
#pragma once

#include "runtime/models/drain.h"
#include "runtime/models/first_level.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define OUT_OF_LINE __attribute__((noinline)) static

#define OFFSET_MASK ((1u << VECTOR_LINE_SHIFT) - 1)

// Marks an entry in a list whose access spans two lines.
#define STRADDLES ((size_t)0x8000)

// Where speculative store bypass is off, as under many hypervisors, a load waits for the address
// of every store before it. So this many hints are read before any of their stamps is stored.
#define BATCH 4

ALWAYS_INLINE uint32_t find_line(const uint64_t *lines, uint32_t lanes, uint64_t line)
{
    __m256i wanted = _mm256_set1_epi64x((int64_t)line);
    uint32_t matches = 0;
#pragma GCC unroll 8
    for (uint32_t first = 0; first < lanes; first += 4) {
        __m256i equal = _mm256_cmpeq_epi64(_mm256_loadu_si256((const void *)&lines[first]), wanted);
        matches |= (uint32_t)_mm256_movemask_pd(_mm256_castsi256_pd(equal)) << first;
    }
    return matches;
}

ALWAYS_INLINE uint32_t find_oldest(const uint16_t *stamps, uint32_t lanes)
{
    uint32_t oldest = UINT32_MAX; // the stamp, and below it the way
#pragma GCC unroll 4
    for (uint32_t first = 0; first < lanes; first += 8) {
        __m128i least = _mm_minpos_epu16(_mm_loadu_si128((const void *)&stamps[first]));
        uint32_t found = (uint32_t)_mm_cvtsi128_si32(least);
        found = (found << 16 | found >> 16) + first;
        oldest = found < oldest ? found : oldest;
    }
    return (uint16_t)oldest;
}

// For a line whose hint was of no use.
ALWAYS_INLINE bool line_misses(struct first_level *level, uint32_t lanes, size_t is_fetch,
                               uint64_t line, uint32_t stamp)
{
    const struct stamped_cache *cache = &level->caches[is_fetch];
    size_t slot = cache->first_slot + (line & cache->set_mask) * lanes;
    uint32_t matches = find_line(&level->lines[slot], lanes, line);
    slot += matches ? (uint32_t)__builtin_ctz(matches) : find_oldest(&level->stamps[slot], lanes);
    level->lines[slot] = line;
    level->stamps[slot] = (uint16_t)stamp;
    level->hints[1 + (is_fetch << HINT_BITS) + (line & HINT_MASK)] = (uint16_t)slot;
    return !matches;
}

// Keeps a value in a register, and the compiler from rewriting what is done with it.
#define PIN(value) __asm__ volatile("" : "+r"(value))

// Renews stamps from entry `at` on, and gives the first entry whose hint is wrong. An entry's
// stamp is its index plus `epoch`. This is the simulator's hottest loop.
ALWAYS_INLINE size_t follow_hints(const struct thread_state *thread, struct first_level *level,
                                  size_t at, size_t epoch)
{
    const uint16_t *hints = level->hints - NO_HINT;

    for (size_t stamp = epoch + at;; at += BATCH) {
        size_t slots[BATCH];
#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH; i++) {
            slots[i] = hints[thread->hint_indexes[at + i]];
            PIN(slots[i]);
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH; i++) {
            if (UNLIKELY(level->lines[slots[i]] !=
                         thread->trace.addresses[at + i] >> VECTOR_LINE_SHIFT))
                return at + i;
            level->stamps[slots[i]] = (uint16_t)stamp;
            __asm__("inc %0" : "+r"(stamp)); // or each is worked out afresh
        }
    }
}

ALWAYS_INLINE size_t list_misses(struct thread_state *thread, struct first_level *level,
                                 size_t count, uint32_t lanes)
{
    uint16_t *missed = thread->entries;
    size_t epoch = level->clock;
    for (size_t at = 0; (at = follow_hints(thread, level, at, epoch)) < count; at++) {
        uint64_t address = thread->trace.addresses[at];
        uint32_t tag = thread->trace.tags[at];
        uint64_t line = address >> VECTOR_LINE_SHIFT;
        size_t is_fetch = (tag & TRACE_FETCH) / TRACE_FETCH;
        bool misses = access_is_known_miss(tag) ||
                      line_misses(level, lanes, is_fetch, line, (uint32_t)(epoch + at));
        *missed = (uint16_t)at;
        if (UNLIKELY((address & OFFSET_MASK) + (tag & TRACE_SIZE_MASK) > OFFSET_MASK)) {
            *missed |= STRADDLES;
            if (!access_is_known_miss(tag))
                misses |= line_misses(level, lanes, is_fetch, line + 1, (uint32_t)(++epoch + at));
        }
        missed += misses;
    }
    level->clock = (uint32_t)(epoch + count);
    return (size_t)(missed - thread->entries);
}

// Lists the entries that miss, given thread->hint_indexes.
OUT_OF_LINE size_t sift_first_level(const struct drain *drain)
{
    struct thread_state *thread = drain->thread;
    struct first_level *level = state_part(thread, thread->first_level_offset);
    first_level_make_time(level, 2 * drain->count);
    for (size_t i = 0; i < BATCH; i++)
        thread->hint_indexes[drain->count + i] = NO_HINT;
    if (level->lanes == 8)
        return list_misses(thread, level, drain->count, 8);
    if (level->lanes == 16)
        return list_misses(thread, level, drain->count, 16);
    return list_misses(thread, level, drain->count, 32);
}
