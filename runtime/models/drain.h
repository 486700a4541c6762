// The passes that a drain makes over a thread's trace, one for each model.
#pragma once

#include "runtime/models/state.h"

// Runs the passes of the chosen models. It may clobber vector registers; entry.c does not.
void drain_trace(struct thread_state *thread, struct shared_state *shared, uint32_t chunk,
                 uint32_t count);

// Also takes the branches out of the trace, so it comes first.
void drain_branches(struct drain *drain);

void drain_tlbs(const struct drain *drain);
void drain_locality(const struct drain *drain);

// The caches. All three give the same counts, and only the plain one models sharing.
void drain_caches_plain(const struct drain *drain);
void drain_caches_avx2(const struct drain *drain);
void drain_caches_avx512(const struct drain *drain);

// Sizes that are no power of two, such as the x87's 10 bytes, have no alignment to miss.
static inline bool access_is_misaligned(uint64_t address, uint32_t tag)
{
    uint32_t low_bits = tag & TRACE_SIZE_MASK;
    return !(tag & TRACE_FETCH) && !(low_bits & (low_bits + 1)) && address & low_bits;
}

static inline bool access_is_known_miss(uint32_t tag)
{
    return (tag & TRACE_MISSED_FETCH) == TRACE_MISSED_FETCH;
}
