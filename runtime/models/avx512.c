// The caches' drain with AVX-512 F and VL.
#ifndef AVX512_IS_EMULATED // as it is in a test, so that every host checks this file
#include <immintrin.h>
#endif

#define GROUP 16
#include "runtime/models/passes.h"

ALWAYS_INLINE __m512i every_lane(uint32_t value)
{
    return _mm512_set1_epi32((int)value);
}

ALWAYS_INLINE __m512i low_halves(const uint64_t *addresses)
{
    __m512i even = _mm512_set_epi32(30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
    return _mm512_permutex2var_epi32(_mm512_loadu_si512(addresses), even,
                                     _mm512_loadu_si512(addresses + 8));
}

ALWAYS_INLINE uint32_t inspect_group(const uint64_t *addresses, const uint32_t *tags,
                                     int32_t *hint_indexes)
{
    __m512i address = low_halves(addresses);
    __m512i tag = _mm512_loadu_si512(tags);
    __m512i extent = tag & every_lane(TRACE_SIZE_MASK);
    __m512i index = (_mm512_srli_epi32(address, VECTOR_LINE_SHIFT) & every_lane(HINT_MASK)) |
                    _mm512_slli_epi32(tag & every_lane(TRACE_FETCH), FETCH_HINT_SHIFT);
    __m512i room = ~address & every_lane(OFFSET_MASK);
    __m512i missed = every_lane(TRACE_MISSED_FETCH);
    __mmask16 has_no_hint =
        _mm512_cmpgt_epi32_mask(extent, room) | _mm512_cmpeq_epi32_mask(tag & missed, missed);
    _mm512_storeu_si512(hint_indexes,
                        _mm512_mask_mov_epi32(index, has_no_hint, _mm512_set1_epi32(NO_HINT)));
    return _mm512_test_epi32_mask(address, extent);
}

ALWAYS_INLINE uint32_t find_half(const uint32_t *halves, uint32_t lanes, uint32_t half)
{
    if (lanes == 8) {
        __m256i differences =
            _mm256_loadu_si256((const void *)halves) ^ _mm256_set1_epi32((int)half);
        return (uint8_t)~_mm256_test_epi32_mask(differences, differences);
    }
    uint32_t matches = 0;
    for (uint32_t first = 0; first < lanes; first += 16) {
        __m512i found = _mm512_loadu_si512(halves + first);
        matches |= (uint32_t)_mm512_cmpeq_epi32_mask(found, every_lane(half)) << first;
    }
    return matches;
}

// Moves the ways in the mask back by one, and puts `half` in front.
ALWAYS_INLINE void push_front(uint32_t *halves, uint32_t lanes, uint32_t moving, uint32_t half)
{
    if (lanes == 8) {
        __m256i old = _mm256_loadu_si256((const void *)halves);
        __m256i back = _mm256_set_epi32(6, 5, 4, 3, 2, 1, 0, 8);
        __m256i new = _mm256_mask_permutex2var_epi32(old, (__mmask8)moving, back,
                                                     _mm256_set1_epi32((int)half));
        _mm256_storeu_si256((void *)halves, new);
        return;
    }
    __m512i back = _mm512_set_epi32(14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 31);
    __m512i before = every_lane(half);
    for (uint32_t first = 0; first < lanes; first += 16) {
        __m512i old = _mm512_loadu_si512(halves + first);
        __mmask16 mask = (__mmask16)(moving >> first);
        _mm512_storeu_si512(halves + first,
                            _mm512_mask_permutex2var_epi32(old, mask, back, before));
        before = old;
    }
}

ALWAYS_INLINE bool probe_misses(const struct probe *probe, uint32_t last_way, uint32_t lanes,
                                bool is_wide)
{
    uint32_t *set = probe->set;
    uint32_t low = probe->halves[0];
    uint32_t high = probe->halves[1];
    uint32_t matches = find_half(set, lanes, low);
    if (is_wide)
        matches &= find_half(set + lanes, lanes, high);
    uint32_t stops = matches | last_way;
    uint32_t moving = stops ^ (stops - 1);
    push_front(set, lanes, moving, low);
    if (is_wide)
        push_front(set + lanes, lanes, moving, high);
    return !matches;
}

void drain_caches_avx512(const struct drain *drain)
{
    drain_caches_in_passes(drain);
}
