#include "runtime/preload/tracked.h"

#define BUCKET_SIZE 8

_Atomic uint8_t tracked_counts[TRACKED_BUCKETS];

// A page of the spill is touched only once a bucket has two blocks, which spares page faults.
static _Atomic uintptr_t firsts[TRACKED_BUCKETS];
static _Atomic uintptr_t spill[TRACKED_BUCKETS][BUCKET_SIZE - 1];
static _Atomic uint64_t total;

static bool exchange(uint32_t bucket, uintptr_t old, uintptr_t new)
{
    for (int i = 0; i < BUCKET_SIZE; i++) {
        _Atomic uintptr_t *slot = i ? &spill[bucket][i - 1] : &firsts[bucket];
        uintptr_t expected = old;
        if ((!old || *slot == old) && atomic_compare_exchange_strong(slot, &expected, new))
            return true;
    }
    return false;
}

bool tracked_add(const void *block)
{
    uint32_t bucket = tracked_bucket(block);
    if (!exchange(bucket, 0, (uintptr_t)block))
        return false;
    tracked_counts[bucket]++;
    total++;
    return true;
}

bool tracked_remove(const void *block)
{
    uint32_t bucket = tracked_bucket(block);
    if (!block || !exchange(bucket, (uintptr_t)block, 0))
        return false;
    tracked_counts[bucket]--;
    total--;
    return true;
}

uint64_t tracked_count(void)
{
    return total;
}
