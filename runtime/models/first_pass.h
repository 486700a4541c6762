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

// Rewrites the whole of a set of 8, so that no store's address waits for the choice. Gives the way.
ALWAYS_INLINE uint32_t replace_oldest_of_8(uint64_t *lines, uint16_t *stamps, uint64_t line,
                                           size_t stamp)
{
    __m128i old = _mm_loadu_si128((const void *)stamps);
    __m128i way = _mm_srli_epi32(_mm_minpos_epu16(old), 16);
    __m128i chosen =
        _mm_cmpeq_epi16(_mm_broadcastw_epi16(way), _mm_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7));
    _mm_storeu_si128((void *)stamps, _mm_blendv_epi8(old, _mm_set1_epi16((int16_t)stamp), chosen));
#pragma GCC unroll 2
    for (int first = 0; first < 8; first += 4) {
        __m256i is_way =
            _mm256_cmpeq_epi64(_mm256_broadcastq_epi64(way),
                               _mm256_setr_epi64x(first, first + 1, first + 2, first + 3));
        __m256i *part = (void *)&lines[first];
        _mm256_storeu_si256(part, _mm256_blendv_epi8(_mm256_loadu_si256(part),
                                                     _mm256_set1_epi64x((int64_t)line), is_way));
    }
    return (uint32_t)_mm_cvtsi128_si32(way);
}

// For a line whose hint was of no use.
ALWAYS_INLINE bool line_misses(struct first_level *level, size_t first_slot, uint32_t lanes,
                               size_t hint_index, uint64_t line, size_t stamp)
{
    uint32_t matches = find_line(&level->lines[first_slot], lanes, line);
    if (lanes == 8 && !UNLIKELY(matches)) {
        uint32_t way =
            replace_oldest_of_8(&level->lines[first_slot], &level->stamps[first_slot], line, stamp);
        (level->hints - NO_HINT)[hint_index] = (uint16_t)(first_slot + way);
        return true;
    }
    size_t slot = first_slot + (UNLIKELY(matches) ? (uint32_t)__builtin_ctz(matches)
                                                  : find_oldest(&level->stamps[first_slot], lanes));
    level->lines[slot] = line;
    level->stamps[slot] = (uint16_t)stamp;
    (level->hints - NO_HINT)[hint_index] = (uint16_t)slot;
    return !matches;
}

ALWAYS_INLINE bool any_line_misses(struct first_level *level, uint32_t lanes, uint32_t tag,
                                   uint64_t line, size_t stamp)
{
    size_t is_fetch = (tag & TRACE_FETCH) / TRACE_FETCH;
    const struct stamped_cache *cache = &level->caches[is_fetch];
    return line_misses(level, cache->first_slot + (line & cache->set_mask) * lanes, lanes,
                       is_fetch << HINT_BITS | (line & HINT_MASK), line, stamp);
}

// Keeps a value in a register, and the compiler from rewriting what is done with it.
#define PIN(value) __asm__ volatile("" : "+r"(value))

// Renews stamps from entry `at` on, and gives the first entry whose hint is wrong. An entry's
// stamp is its index plus `epoch`. This is the simulator's hottest loop.
ALWAYS_INLINE size_t follow_hints(const struct drain *drain, struct first_level *level, size_t at,
                                  size_t epoch)
{
    const uint16_t *hints = level->hints - NO_HINT;

    for (size_t stamp = epoch + at;; at += BATCH) {
        size_t slots[BATCH];
#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH; i++) {
            slots[i] = hints[drain->thread->hint_indexes[at + i]];
            PIN(slots[i]);
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH; i++) {
            if (UNLIKELY(level->lines[slots[i]] != drain->addresses[at + i] >> VECTOR_LINE_SHIFT))
                return at + i;
            level->stamps[slots[i]] = (uint16_t)stamp;
            __asm__("inc %0" : "+r"(stamp)); // or each is worked out afresh
        }
    }
}

// For a fetch, or an access that spans two lines. The second line takes a stamp of its own.
ALWAYS_INLINE bool odd_entry_misses(const struct drain *drain, struct first_level *level,
                                    uint32_t lanes, uint16_t *entry, size_t *epoch)
{
    size_t at = *entry;
    uint32_t tag = drain->tags[at];
    uint64_t line = drain->addresses[at] >> VECTOR_LINE_SHIFT;
    bool straddles = trace_last_byte(drain->addresses[at], tag) >> VECTOR_LINE_SHIFT != line;
    if (straddles)
        *entry |= STRADDLES;
    if (access_is_known_miss(tag))
        return true;
    bool misses = any_line_misses(level, lanes, tag, line, *epoch + at);
    if (straddles)
        misses |= any_line_misses(level, lanes, tag, line + 1, ++*epoch + at);
    return misses;
}

ALWAYS_INLINE size_t list_misses(const struct drain *drain, struct first_level *level,
                                 uint32_t lanes)
{
    struct thread_state *thread = drain->thread;
    size_t count = drain->count;
    uint16_t *missed = thread->entries;
    size_t epoch = level->clock;
    size_t set_mask = level->caches[0].set_mask;
    for (size_t at = 0;; at++) {
        at = follow_hints(drain, level, at, epoch);
        PIN(at); // or the hot loop spends registers on keeping what is read here
        size_t hint_index = (uint32_t)thread->hint_indexes[at];
        *missed = (uint16_t)at;
        if (hint_index <= HINT_MASK) {
            uint64_t line = drain->addresses[at] >> VECTOR_LINE_SHIFT;
            size_t first_slot = (1 + (line & set_mask)) * lanes;
            if (line_misses(level, first_slot, lanes, hint_index, line, epoch + at))
                missed++;
        } else if (at == count) {
            break;
        } else if (odd_entry_misses(drain, level, lanes, missed, &epoch)) {
            missed++;
        }
    }
    level->clock = (uint32_t)(epoch + count);
    return (size_t)(missed - thread->entries);
}

// Lists the entries that miss, given thread->hint_indexes.
OUT_OF_LINE size_t sift_first_level(const struct drain *shared_drain)
{
    const struct drain copy = *shared_drain, *drain = &copy;
    struct thread_state *thread = drain->thread;
    struct first_level *level = state_part(thread, thread->first_level_offset);
    first_level_make_time(level, 2 * drain->count);
    for (size_t i = 0; i < BATCH; i++)
        thread->hint_indexes[drain->count + i] = NO_HINT;
    if (level->lanes == 8)
        return list_misses(drain, level, 8);
    if (level->lanes == 16)
        return list_misses(drain, level, 16);
    return list_misses(drain, level, 32);
}
