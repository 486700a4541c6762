// The code that fetches instructions through the simulated I1.
//
// Most fetches hit, but in a large program not in the line that their set used last. Each line of
// code therefore has a stamp in every thread: the time of its last fetch, or 0 while it is not in
// I1. A hit only renews the stamp. A miss calls a helper, which evicts the line of the set that has
// the oldest stamp, and enters the miss in the trace for the next level. That is exact LRU.
//
// The TLB model needs to see the hits too. With it, every fetch is entered in the trace.
#include "simulate/translate/builder.h"

#define PAGE_SHIFT 12u
#define MOST_STAMPED_WAYS 32

static bool uses_stamps(const struct models_config *config)
{
    struct level_shape shape = config->caches[CACHE_I1];
    return (config->models & MODELS_OF_FETCHES) == MODEL_CACHE && shape.ways <= MOST_STAMPED_WAYS &&
           (uint64_t)shape.sets * shape.ways <= GUEST_MAX_RESIDENTS;
}

static unsigned line_shift(const struct models_config *config)
{
    unsigned shift =
        config->models & MODEL_CACHE ? config->caches[CACHE_I1].line_shift : PAGE_SHIFT;
    return config->models & MODEL_TLB ? MIN(shift, PAGE_SHIFT) : shift;
}

static uint32_t fetch_site(struct builder *builder, const struct step *step)
{
    if (!step->id)
        return 0;
    return build_site(builder, inventory_fetch_site(&builder->translator->inventory, step->id));
}

// Gives the place of the distance by which it jumps for a line that is absent.
static uint32_t build_presence_test(struct emitter *code, struct memory_form stamp,
                                    bool are_flags_dead)
{
    emit_wide(code, OPCODE_LOAD, SCRATCH, stamp);
    if (are_flags_dead) {
        EMIT(code, 0x4d, 0x85, 0xd2); // test r10, r10
        return emit_branch(code, CONDITION_EQUAL, 0);
    }
    emit_swap_scratch_and_rcx(code);
    EMIT(code, OPCODE_JRCXZ, SHORT_JUMP_SIZE, OPCODE_SHORT_JUMP, JUMP_SIZE);
    uint32_t place = emit_jump(code, 0);
    emit_move(code, X86_RCX, SCRATCH);
    return place;
}

static uint32_t build_miss_stub(struct code_cache *cache, const struct guest_fetch *fetch,
                                bool is_rcx_swapped)
{
    uint32_t description = emit_data(&cache->cold, fetch, sizeof *fetch);
    uint32_t stub = cache->cold.at;
    if (is_rcx_swapped)
        emit_move(&cache->cold, X86_RCX, SCRATCH);
    emit_cache_address(&cache->cold, SCRATCH, description);
    emit_jump(&cache->cold, cache->entries.fetch);
    return stub;
}

// Stamps are compared only within a set, so the lines of a superblock can mostly share a time.
static void build_stamping(struct builder *builder, struct memory_form stamp, uint32_t sets)
{
    emit_wide(builder->code, OPCODE_LOAD, SCRATCH, LOCAL(clock));
    if (builder->lines_stamped++ % sets == 0) {
        emit_wide(builder->code, OPCODE_LEA, SCRATCH, at_register(SCRATCH, 1));
        emit_wide(builder->code, OPCODE_STORE, SCRATCH, LOCAL(clock));
    }
    emit_wide(builder->code, OPCODE_STORE, SCRATCH, stamp);
    builder->scratch_holds_value = false;
}

static void build_stamped_fetch(struct builder *builder, const struct step *step, uint64_t line,
                                bool are_flags_dead)
{
    struct level_shape shape = builder->translator->config->caches[CACHE_I1];
    uint32_t number = inventory_line(&builder->translator->inventory, line);
    struct memory_form stamp = at_gs(GUEST_AT(stamps) + (int32_t)(number * sizeof(uint64_t)));
    uint32_t test = build_presence_test(builder->code, stamp, are_flags_dead);
    struct guest_fetch fetch = {
        .address = MAX(line << shape.line_shift, step->insn.address),
        .tag = trace_fetch_tag(fetch_site(builder, step), 1) | TRACE_MISSED_FETCH,
        .line = number,
        .resume = builder->code->at,
        .first_way = (uint16_t)(line % shape.sets * shape.ways),
        .ways = (uint8_t)shape.ways,
        .has_context = builder->has_contexts,
    };
    emit_retarget(builder->code->base, test,
                  build_miss_stub(builder->cache, &fetch, !are_flags_dead));
    build_stamping(builder, stamp, shape.sets);
    builder->is_cursor_parked = false;
}

static void build_fetch(struct builder *builder, const struct step *step, bool are_flags_dead)
{
    const struct models_config *config = builder->translator->config;
    unsigned shift = line_shift(config);
    uint64_t start = step->insn.address;
    if (start >> shift == builder->last_line)
        start = (builder->last_line + 1) << shift;
    if (start >= step_end(step))
        return;
    builder->last_line = (step_end(step) - 1) >> shift;
    if (!uses_stamps(config)) {
        uint32_t size = (uint32_t)(step_end(step) - start);
        build_fixed_entry(builder, start, trace_fetch_tag(fetch_site(builder, step), size));
        return;
    }
    for (uint64_t line = start >> shift; line <= builder->last_line; line++)
        build_stamped_fetch(builder, step, line, are_flags_dead);
}

void build_fetches(struct builder *builder, const struct step *first, const struct step *end)
{
    if (!(builder->translator->config->models & MODELS_OF_FETCHES))
        return;
    build_advance(builder);
    for (const struct step *step = first; step < end; step++)
        build_fetch(builder, step, first->are_flags_dead);
    builder->entries_done = builder->entries;
}

// Lines in different sets each stay the latest of theirs.
bool is_refetch_free(const struct builder *builder, uint64_t start, uint64_t end)
{
    const struct models_config *config = builder->translator->config;
    struct level_shape shape = config->caches[CACHE_I1];
    return uses_stamps(config) &&
           ((end - 1) >> shape.line_shift) - (start >> shape.line_shift) < shape.sets;
}
