// Chooses which heap blocks to track, so that tracking costs about 1% of one thread however fast
// the program allocates.
//
// Each thread draws a random number of bytes, and the block that uses them up is tracked. While
// few blocks are tracked, the mean number is 1, and so all are. Large blocks are drawn on
// their own, which a flood of small ones does not disturb.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/preload/heap.h"

// Bytes of small blocks that this thread may yet allocate untracked.
extern __thread int64_t heap_sampler_small_bytes __attribute__((visibility("hidden")));

// True for most blocks. Any other must go to heap_sampler_draw().
static inline bool heap_sampler_passes_over(size_t size)
{
    return __builtin_expect(size < HEAP_LARGE_BLOCK, 1) &&
           __builtin_expect((heap_sampler_small_bytes -= (int64_t)size) > 0, 1);
}

// The bytes that the block stands for, or 0 if it is not to be tracked.
uint64_t heap_sampler_draw(size_t size);
