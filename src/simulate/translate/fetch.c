// The code that fetches instructions through the simulated I1.
//
// Most fetches hit, but in a large program not in the line that their set used last. Each line in
// I1 therefore has a stamp, which a hit only renews. A miss calls a helper, which evicts the line
// of the set that has the oldest stamp, and enters the miss in the trace for the next level.
//
// A stamp is the value of the cursor, which costs nothing to keep. It stands still while there are
// no entries, so an entry is made if need be before execution leaves a span of code in which each
// line has a set of its own. No two lines of a set then have the same stamp, and LRU is exact.
//
// Where the drain keeps I1 instead, every fetch is entered in the trace.
#include "simulate/translate/builder.h"

#define PAGE_SHIFT 12u

uint64_t span_of(const struct models_config *config, uint64_t address)
{
    struct level_shape shape = config->caches[CACHE_I1];
    return config->translator_keeps_i1 ? (address >> shape.line_shift) / shape.sets : NO_SPAN;
}

void build_departure(struct builder *builder, uint64_t address)
{
    if (builder->stamped_span != NO_SPAN &&
        builder->stamped_span != span_of(builder->translator->config, address))
        build_fixed_entry(builder, 0, TRACE_FILLER);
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
static uint32_t build_stamping(struct emitter *code, uint32_t line, bool are_flags_dead)
{
    int32_t offset = GUEST_AT(stamp_places) + (int32_t)(line * sizeof(int32_t));
    emit_wide(code, OPCODE_LOAD_SIGNED, SCRATCH, at_gs(offset));
    struct memory_form stamp = at_register(are_flags_dead ? SCRATCH : X86_RCX, 0);
    stamp.segment = PREFIX_GS;
    uint32_t place;
    if (are_flags_dead) {
        EMIT(code, 0x4d, 0x85, 0xd2); // test r10, r10
        place = emit_branch(code, CONDITION_EQUAL, 0);
    } else {
        emit_swap_scratch_and_rcx(code);
        EMIT(code, OPCODE_JRCXZ, SHORT_JUMP_SIZE, OPCODE_SHORT_JUMP, JUMP_SIZE);
        place = emit_jump(code, 0);
    }
    emit_wide(code, OPCODE_STORE, CURSOR, stamp);
    if (!are_flags_dead)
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

static void build_stamped_fetch(struct builder *builder, const struct step *step, uint64_t line,
                                bool are_flags_dead)
{
    const struct models_config *config = builder->translator->config;
    struct level_shape shape = config->caches[CACHE_I1];
    uint64_t address = MAX(line << shape.line_shift, step->insn.address);
    build_departure(builder, address);
    build_advance(builder);
    struct guest_fetch fetch = {
        .address = address,
        .tag = trace_fetch_tag(fetch_site(builder, step), 1) | TRACE_MISSED_FETCH,
        .line = inventory_line(&builder->translator->inventory, line),
        .resume = builder->code->at,
        .first_way = (uint16_t)(line % shape.sets * shape.ways),
        .ways = (uint8_t)shape.ways,
        .has_context = builder->has_contexts,
    };
    uint32_t test = build_stamping(builder->code, fetch.line, are_flags_dead);
    emit_retarget(builder->code->base, test,
                  build_miss_stub(builder->cache, &fetch, !are_flags_dead));
    builder->stamped_span = span_of(config, address);
    builder->scratch_holds_value = builder->is_cursor_parked = false;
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
    if (!config->translator_keeps_i1) {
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
    return config->translator_keeps_i1 &&
           ((end - 1) >> shape.line_shift) - (start >> shape.line_shift) < shape.sets;
}
