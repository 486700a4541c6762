// The set of heap blocks that payoff has been told of. Any thread may use it, and none waits.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define TRACKED_MULTIPLIER 0x1e3779b1
#define TRACKED_SHIFT 17
#define TRACKED_BUCKETS (1 << (32 - TRACKED_SHIFT))

// How many blocks each bucket holds.
extern _Atomic uint8_t tracked_counts[TRACKED_BUCKETS] __attribute__((visibility("hidden")));

// Multiplying spreads the blocks that start a page, which differ only in their upper bits.
static inline uint32_t tracked_bucket(const void *block)
{
    return (uint32_t)(uintptr_t)block * TRACKED_MULTIPLIER >> TRACKED_SHIFT;
}

// False for nearly every block that is not in the set, and cheap enough for each free().
static inline bool tracked_may_hold(const void *block)
{
    return atomic_load_explicit(&tracked_counts[tracked_bucket(block)], memory_order_relaxed);
}

// Returns false if there is no room.
bool tracked_add(const void *block);

// Returns whether it was there.
bool tracked_remove(const void *block);

uint64_t tracked_count(void);
