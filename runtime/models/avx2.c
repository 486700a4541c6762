// The caches' drain with AVX2 and BMI2.
#include <immintrin.h>

#define GROUP 8
#include "runtime/models/passes.h"

ALWAYS_INLINE __m256i load(const void *memory)
{
    return _mm256_loadu_si256(memory);
}

ALWAYS_INLINE __m256i every_lane(uint32_t value)
{
    return _mm256_set1_epi32((int)value);
}

ALWAYS_INLINE uint32_t bit_of_each_lane(__m256i mask)
{
    return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(mask));
}

ALWAYS_INLINE __m256i low_halves(const uint64_t *addresses)
{
    __m256 pairs = _mm256_shuffle_ps(_mm256_castsi256_ps(load(addresses)),
                                     _mm256_castsi256_ps(load(addresses + 4)), 0x88);
    return _mm256_permute4x64_epi64(_mm256_castps_si256(pairs), 0xd8);
}

ALWAYS_INLINE uint32_t inspect_group(const uint64_t *addresses, const uint32_t *tags,
                                     int32_t *hint_indexes)
{
    __m256i address = low_halves(addresses);
    __m256i tag = load(tags);
    __m256i extent = tag & every_lane(TRACE_SIZE_MASK);
    __m256i index = (_mm256_srli_epi32(address, VECTOR_LINE_SHIFT) & every_lane(HINT_MASK)) |
                    _mm256_slli_epi32(tag & every_lane(TRACE_FETCH), FETCH_HINT_SHIFT);
    __m256i room = _mm256_andnot_si256(address, every_lane(OFFSET_MASK));
    __m256i straddles = _mm256_cmpgt_epi32(extent, room);
    __m256i missed = every_lane(TRACE_MISSED_FETCH);
    __m256i is_known = _mm256_cmpeq_epi32(tag & missed, missed);
    _mm256_storeu_si256((void *)hint_indexes, index | straddles | is_known);
    return bit_of_each_lane(_mm256_cmpgt_epi32(address & extent, every_lane(0)));
}

// GCC's intrinsic compares the mask with zero first.
ALWAYS_INLINE __m256i select_lanes(__m256i mask, __m256i if_set, __m256i if_clear)
{
    __m256i result;
    __asm__("vblendvps %3, %2, %1, %0" : "=x"(result) : "x"(if_clear), "x"(if_set), "x"(mask));
    return result;
}

// Moves the ways up to `last_way` back by one, and puts `half` in front.
ALWAYS_INLINE void push_front(uint32_t *halves, uint32_t lanes, uint32_t last_way, __m256i half)
{
    static const int32_t moving[64] = { [0 ... 31] = -1 };
    __m256i carried = half;
#pragma GCC unroll 4
    for (uint32_t first = 0; first < lanes; first += 8) {
        __m256i old = load(halves + first);
        __m256i turned =
            _mm256_permutevar8x32_epi32(old, _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6));
        __m256i moved = _mm256_blend_epi32(turned, carried, 1);
        __m256i mask = load(&moving[31 + first] - last_way);
        _mm256_storeu_si256((void *)(halves + first), select_lanes(mask, moved, old));
        carried = turned;
    }
}

ALWAYS_INLINE bool probe_misses(const struct probe *probe, uint32_t last_way, uint32_t lanes,
                                bool is_wide)
{
    uint32_t *set = probe->set;
    __m256i low = every_lane(probe->halves[0]);
    __m256i high = every_lane(probe->halves[1]);
    uint32_t matches = 0;
#pragma GCC unroll 4
    for (uint32_t first = 0; first < lanes; first += 8) {
        __m256i equal = _mm256_cmpeq_epi32(load(set + first), low);
        if (is_wide)
            equal &= _mm256_cmpeq_epi32(load(set + lanes + first), high);
        matches |= bit_of_each_lane(equal) << first;
    }
    uint32_t last_moving = _tzcnt_u32(matches | last_way);
    push_front(set, lanes, last_moving, low);
    if (is_wide)
        push_front(set + lanes, lanes, last_moving, high);
    return !matches;
}

void drain_caches_avx2(const struct drain *drain)
{
    drain_caches_in_passes(drain);
}
