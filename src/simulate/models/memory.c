#include "simulate/models/memory.h"

#include <cpuid.h>

#include "base/alloc.h"
#include "runtime/models/branch.h"
#include "runtime/models/drain.h"
#include "runtime/models/first_level.h"
#include "runtime/models/locality.h"
#include "runtime/models/sharing.h"

#define PAGE_BYTES (4 * KIB)
#define PART_ALIGNMENT ((size_t)64)

#define XSAVE_SSE_AND_AVX 0x06
#define XSAVE_AVX512 0xe0

_Static_assert(offsetof(struct thread_state, is_muted) == MODELS_MUTED_OFFSET, "");

extern const uint8_t models_blob[], models_blob_end[];

const uint8_t *models_code(size_t *size)
{
    *size = (uintptr_t)models_blob_end - (uintptr_t)models_blob;
    return models_blob;
}

// Adds a part to a state that ends at `end`, and gives its offset.
static size_t add_part(size_t *end, size_t size)
{
    size_t offset = roundup(*end, PART_ALIGNMENT);
    *end = offset + size;
    return offset;
}

static void add_cache(const void *state, size_t *end, struct cache *place, struct cache cache)
{
    size_t own_offset = (size_t)((const char *)place - (const char *)state);
    cache.keys_offset = add_part(end, cache_keys_size(&cache)) - own_offset;
    *place = cache;
}

static struct cache outer_cache(struct level_shape shape)
{
    return cache_with_shape(shape, cache_shape_is_wide(shape));
}

// Fills in the head of the state, and gives the size of the whole.
static size_t lay_out_shared(const struct models_config *config, struct shared_state *shared)
{
    size_t end = sizeof *shared;
    if (config->models & MODEL_CACHE)
        add_cache(shared, &end, &shared->last_level, outer_cache(config->caches[CACHE_LL]));
    if (config->models & MODEL_SHARING)
        shared->directory_offset = add_part(&end, sizeof(struct directory));
    if (config->models & MODEL_LOCALITY)
        shared->first_touches_offset = add_part(&end, sizeof(struct first_touches));
    return roundup(end, PAGE_BYTES);
}

size_t models_shared_size(const struct models_plan *plan)
{
    struct shared_state head;
    return lay_out_shared(&plan->config, &head);
}

void models_shared_init(const struct models_plan *plan, void *shared)
{
    struct shared_state *state = shared;
    lay_out_shared(&plan->config, state);
    if (plan->huge_pages == HUGE_PAGES_ALL)
        state->huge_ranges[state->huge_range_count++] = (struct address_range){ 0, UINT64_MAX };
}

double models_shared_fill(const struct models_plan *plan, const void *shared)
{
    if (!(plan->config.models & MODEL_CACHE))
        return 1;
    struct shared_state head; // the program could have changed its own
    lay_out_shared(&plan->config, &head);
    const struct cache *cache = &head.last_level;
    const uint32_t *keys =
        state_part(&((const struct shared_state *)shared)->last_level, cache->keys_offset);
    size_t set_words = (size_t)cache->lanes * (cache->is_wide ? 2 : 1);
    uint64_t used = 0;
    for (uint64_t set = 0; set < cache->sets; set++) {
        for (uint32_t way = 0; way < cache->ways; way++)
            used += keys[cache_set_place(set) * set_words + way] != 0;
    }
    return (double)used / ((double)cache->sets * cache->ways);
}

// A row ends with the last counter that a chosen model uses.
static size_t site_words(uint32_t models)
{
    if (models & MODEL_LOCALITY)
        return SITE_COUNTERS + sizeof(struct stride_vote) / sizeof(uint64_t);
    if (models & MODEL_SHARING)
        return SITE_FALSE_SHARING + 1;
    if (models & MODEL_TLB)
        return SITE_TLB2_MISSES + 1;
    return (models & MODEL_BRANCH ? SITE_MISPREDICTIONS : SITE_MISALIGNED) + 1;
}

static void add_private_caches(const struct level_shape *shapes, struct thread_state *thread,
                               size_t *end)
{

    for (size_t level = CACHE_I1; level <= CACHE_D1; level++)
        add_cache(thread, end, &thread->caches[level], cache_with_shape(shapes[level], true));
    if (shapes[CACHE_L2].sets)
        add_cache(thread, end, &thread->caches[CACHE_L2], outer_cache(shapes[CACHE_L2]));
}

static size_t lay_out_thread(const struct models_config *config, struct thread_state *thread)
{
    size_t end = sizeof *thread;
    if (config->models & MODEL_CACHE)
        add_private_caches(config->caches, thread, &end);
    if (config->drain != DRAIN_PLAIN)
        thread->first_level_offset = add_part(&end, sizeof(struct first_level));
    for (size_t i = 0; config->models & MODEL_TLB && i < TLB_LEVELS; i++)
        add_cache(thread, &end, &thread->tlbs[i], cache_with_shape(config->tlbs[i], true));
    if (config->models & MODEL_BRANCH)
        thread->predictor_offset = add_part(&end, sizeof(struct predictor));
    if (config->models & MODEL_SHARING)
        thread->copies_offset = add_part(&end, sizeof(struct copies));
    if (config->models & MODEL_LOCALITY) {
        size_t lines = (size_t)config->caches[CACHE_D1].sets * config->caches[CACHE_D1].ways;
        thread->locality_offset =
            add_part(&end, sizeof(struct locality) + lines * sizeof(struct resident));
    }
    thread->site_words = site_words(config->models);
    thread->counters_offset =
        add_part(&end, TRACE_MAX_SITES * thread->site_words * sizeof(uint64_t));
    return roundup(end, PAGE_BYTES);
}

size_t models_thread_size(const struct models_plan *plan)
{
    AUTO_FREE struct thread_state *head = new_object(struct thread_state);
    return lay_out_thread(&plan->config, head);
}

static bool host_has_xsavec(void)
{
    // CPUID is slow under a hypervisor, and programs make many threads.
    static _Thread_local int answer = -1;
    unsigned eax, ebx, ecx, edx;
    if (answer < 0)
        answer = __get_cpuid_count(0xd, 1, &eax, &ebx, &ecx, &edx) && eax & bit_XSAVEC;
    return answer;
}

void models_thread_init(const struct models_plan *plan, void *thread, uint64_t shared_address,
                        uint32_t thread_id)
{
    struct thread_state *state = thread;
    lay_out_thread(&plan->config, state);
    state->config = plan->config;

    state->id = thread_id;
    state->shared_address = shared_address;
    if (plan->config.drain != DRAIN_PLAIN) {
        first_level_init(state_part(state, state->first_level_offset), plan->config.caches);
        // XSAVE ignores the components that the host lacks. AVX2 too clears the ends of %zmm.
        state->saved_features = XSAVE_SSE_AND_AVX | XSAVE_AVX512;
        state->has_xsavec = host_has_xsavec();
    }
    if (plan->config.translator_keeps_i1 && plan->config.drain != DRAIN_PLAIN)
        first_level_admit_filler(state_part(state, state->first_level_offset));
    else if (plan->config.translator_keeps_i1)
        cache_misses_line(&state->caches[CACHE_I1], 0);
}

void models_thread_set_locality(void *thread, bool is_on)
{
    uint32_t *models = &((struct thread_state *)thread)->config.models;
    *models = is_on ? *models | MODEL_LOCALITY : *models & ~(uint32_t)MODEL_LOCALITY;
}

void models_thread_drain(void *thread, void *shared, uint64_t chunk, uint64_t entry_count)
{
    drain_trace(thread, shared, chunk % TRACE_CHUNKS, (uint32_t)MIN(entry_count, TRACE_CAPACITY));
}

// A stride is regular if it is most of the steps that the site took.
static void decide_stride(const struct stride_vote *vote, struct site_counts *counts)
{
    if (vote->accesses < 3)
        return;
    bool is_regular = vote->matches * 2 > vote->accesses - 1;
    counts->stride_kind = is_regular ? STRIDE_REGULAR : STRIDE_IRREGULAR;
    counts->stride = is_regular ? vote->stride : 0;
    counts->steps = vote->accesses - 1;
}

static void collect_site(struct thread_state *thread, uint32_t site, site_visitor *visit,
                         void *context)
{
    size_t words = thread->site_words;
    uint64_t *row = (uint64_t *)state_part(thread, thread->counters_offset) + site * words;
    uint64_t any = 0;
    for (size_t i = 0; i < words; i++)
        any |= row[i];
    if (!any)
        return;
    struct site_counts counts = { 0 };
    memcpy(counts.counts, row, MIN(words, SITE_COUNTERS) * sizeof *row);
    if (words > SITE_COUNTERS)
        decide_stride((const struct stride_vote *)&row[SITE_COUNTERS], &counts);
    memset(row, 0, words * sizeof *row);
    if (site)
        visit(context, site, &counts);
}

void models_thread_collect(void *thread, site_visitor *visit, void *context)
{
    struct thread_state *state = thread;
    for (uint32_t group = 0; group < SITE_GROUPS; group++) {
        if (!state->touched_groups[group])
            continue;
        state->touched_groups[group] = 0;
        for (uint32_t i = 0; i < 1u << SITE_GROUP_SHIFT; i++)
            collect_site(state, group << SITE_GROUP_SHIFT | i, visit, context);
    }
}

void models_thread_collect_streaks(void *thread, streak_visitor *visit, void *context)
{
    struct thread_state *state = thread;
    struct predictor *predictor = state_part(state, state->predictor_offset);
    if (!(state->config.models & MODEL_BRANCH) || !predictor->streaks.has_classes)
        return;
    predictor->streaks.has_classes = false;
    array_foreach (class, predictor->streaks.classes) {
        if (!class->count)
            continue;
        struct site_streaks found = { class->key & STREAK_TAKEN, class->key & STREAK_FIRST,
                                      class->total_length / class->count, class->count };
        if (visit)
            visit(context, (uint32_t)(class->key >> STREAK_SITE_SHIFT), found);
        *class = (struct streak_class){ 0 };
    }
}
