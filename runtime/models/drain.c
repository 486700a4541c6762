#include "runtime/models/drain.h"

#include "runtime/models/sharing.h"

// A miss at one level takes the whole access to the next, as in Cachegrind.
static void pass_through_caches(const struct drain *drain, uint64_t address, uint32_t tag)
{
    struct cache *caches = drain->thread->caches;
    uint64_t last = trace_last_byte(address, tag);
    struct cache *first_level = &caches[tag & TRACE_FETCH ? CACHE_I1 : CACHE_D1];
    if (!access_is_known_miss(tag) && !cache_misses_bytes(first_level, address, last))
        return;
    uint64_t *counters = drain_counters(drain, tag);
    counters[SITE_L1_MISSES]++;
    if (caches[CACHE_L2].sets) {
        if (!cache_misses_bytes(&caches[CACHE_L2], address, last))
            return;
        counters[SITE_L2_MISSES]++;
    }
    counters[SITE_LL_MISSES] += cache_misses_bytes(&drain->shared->last_level, address, last);
}

void drain_caches_plain(const struct drain *drain)
{
    bool has_sharing = drain->thread->config.models & MODEL_SHARING;
    for (uint32_t i = 0; i < drain->count; i++) {
        uint64_t address = drain->addresses[i];
        uint32_t tag = drain->tags[i];
        if (access_is_misaligned(address, tag))
            drain_counters(drain, tag)[SITE_MISALIGNED]++;
        if (has_sharing && !(tag & TRACE_FETCH))
            sharing_access(drain, address, tag);
        pass_through_caches(drain, address, tag);
    }
}

static void drain_caches(const struct drain *drain)
{
    enum drain_kind kind = drain->thread->config.drain;
    if (kind == DRAIN_AVX512)
        drain_caches_avx512(drain);
    else if (kind == DRAIN_AVX2)
        drain_caches_avx2(drain);
    else
        drain_caches_plain(drain);
}

void drain_trace(struct thread_state *thread, struct shared_state *shared, uint32_t chunk,
                 uint32_t count)
{
    struct drain drain = drain_for(thread, shared, chunk, count);
    uint32_t models = thread->config.models;
    if (models & MODEL_BRANCH)
        drain_branches(&drain);
    if (models & MODEL_CACHE)
        drain_caches(&drain);
    if (models & MODEL_TLB)
        drain_tlbs(&drain);
    if (models & MODEL_LOCALITY)
        drain_locality(&drain);
}
