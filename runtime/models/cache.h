// One set-associative cache with exact LRU replacement. The TLBs are such caches too.
//
// A set is its lines' keys, most recent first, padded with zeros to a whole number of vectors.
// A key is never 0, which is an empty way. A narrow one is the line's number without the bits that
// its set implies, plus 1. Where that may not fit 32 bits the cache is wide: a key is the address
// of the line's last byte, and a set holds the low halves and then the high ones.
// No two addresses below 2^47, which is all of ordinary user space, ever share a key.
#pragma once

#include <stddef.h>

#include "runtime/models/config.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

struct cache {
    uint64_t keys_offset; // from this struct, since payoff sees it at another address
    uint64_t reciprocal;  // 2^64 / sets, or 0 if that is a power of two
    uint32_t sets;
    uint32_t ways;
    uint32_t line_shift;
    uint32_t set_shift; // log2(sets), rounded down
    uint32_t lanes;     // the ways and their padding
    bool is_wide;
};

// All but keys_offset.
struct cache cache_with_shape(struct level_shape shape, bool is_wide);
bool cache_shape_is_wide(struct level_shape shape);
size_t cache_keys_size(const struct cache *cache);

// These return whether the line was absent. It is the most recent of its set afterwards.
bool cache_misses_line(struct cache *cache, uint64_t line);

// An access that spans lines uses them all, and is one miss if any was absent.
bool cache_misses_bytes(struct cache *cache, uint64_t first, uint64_t last);

// Returns whether the line with this address was present.
bool cache_invalidate(struct cache *cache, uint64_t address);

ALWAYS_INLINE uint32_t *cache_keys(const struct cache *cache)
{
    return (uint32_t *)((uintptr_t)cache + cache->keys_offset);
}

ALWAYS_INLINE uint64_t cache_set_of(const struct cache *cache, uint64_t line)
{
    if (!cache->reciprocal)
        return line & (cache->sets - 1);
    // The quotient may be 1 too small.
    uint64_t quotient = (uint64_t)((unsigned __int128)line * cache->reciprocal >> 64);
    uint64_t set = line - quotient * cache->sets;
    return set < cache->sets ? set : set - cache->sets;
}

// Where a set is stored. The gaps keep a large stride from thrashing the host's own caches.
ALWAYS_INLINE uint64_t cache_set_place(uint64_t set)
{
    return set + set / 64;
}

// Lines of one set are at least 2^set_shift apart, so their keys differ.
ALWAYS_INLINE uint32_t cache_narrow_key(const struct cache *cache, uint64_t line)
{
    return (uint32_t)(line >> cache->set_shift) + 1;
}
