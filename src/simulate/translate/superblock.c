// Decides where a superblock ends, and translates its instructions in turn.
#include "simulate/translate/builder.h"

#define FETCHES_PER_STEP 2
#define BRANCH_ENTRIES 2

static bool is_system_call(const struct step *step)
{
    return step->insn.info.mnemonic == ZYDIS_MNEMONIC_SYSCALL;
}

static bool transfers_control(const struct step *step)
{
    return is_system_call(step) ||
           (step->insn.flow != X86_FLOW_NEXT && step->insn.flow != X86_FLOW_TRAP);
}

static bool can_go_on(const struct step *step)
{
    if (is_system_call(step) || step->insn.info.mnemonic == ZYDIS_MNEMONIC_XBEGIN)
        return false;
    return step->insn.flow == X86_FLOW_NEXT || step->insn.flow == X86_FLOW_BRANCH;
}

static bool stores(const struct step *step)
{
    for (unsigned i = 0; i < step->usage.access_count; i++) {
        if (step->usage.accesses[i].is_written)
            return true;
    }
    return false;
}

static bool is_region_entry(const struct superblock *superblock, uint64_t key)
{
    if (!superblock->piece.region_entries || key & GUEST_INSIDE)
        return false;
    vec_foreach (entry, superblock->piece.region_entries) {
        if (*entry == key - superblock->piece.bias)
            return true;
    }
    return false;
}

static bool should_end_after(const struct superblock *superblock, const struct step *step,
                             const struct code_cache *cache, uint64_t next_key)
{
    if (!can_go_on(step) || step->usage.is_repeated || superblock->count == SUPERBLOCK_MAX_STEPS ||
        superblock->end >= superblock->piece.mapping_end || is_region_entry(superblock, next_key))
        return true;
    // A store may change the very next instruction, which is checked only at an entry.
    if (superblock->piece.can_change && stores(step))
        return true;
    return step->insn.flow == X86_FLOW_BRANCH && code_cache_find(cache, next_key);
}

static enum translate_result decode_step(const struct superblock *superblock, struct step *step)
{
    size_t offset = superblock->end - superblock->start;
    step->bytes = superblock->piece.bytes + offset;
    if (!x86_decode(step->bytes, superblock->piece.size - offset, superblock->end, &step->insn))
        return TRANSLATE_UNDECODABLE;
    if (usage_obstacle(&step->insn))
        return TRANSLATE_REFUSED;
    usage_of(&step->insn, &step->usage);
    return TRANSLATE_DONE;
}

// Code elsewhere may read the flags, even after a call or a return.
void superblock_find_dead_flags(struct superblock *superblock, bool are_dead_at_exit)
{
    bool are_dead = are_dead_at_exit;
    for (unsigned i = superblock->count; i--;) {
        struct step *step = &superblock->steps[i];
        if (step->usage.flags == FLAGS_READ || step->insn.flow == X86_FLOW_BRANCH)
            are_dead = false;
        else if (step->usage.flags == FLAGS_REPLACED)
            are_dead = true;
        step->are_flags_dead = are_dead;
    }
}

enum translate_result superblock_decode(struct superblock *superblock,
                                        const struct code_cache *cache, uint64_t key)
{
    superblock->start = superblock->end = key & ~GUEST_INSIDE;
    superblock->count = 0;
    superblock->enters_region = is_region_entry(superblock, key);
    for (unsigned entries = 0; !superblock->enters_region;) {
        struct step *step = &superblock->steps[superblock->count];
        enum translate_result result = decode_step(superblock, step);
        if (result != TRANSLATE_DONE && !superblock->count)
            return result;
        if (result != TRANSLATE_DONE || (step->usage.is_repeated && superblock->count))
            break;
        entries += FETCHES_PER_STEP + USAGE_MAX_ACCESSES + BRANCH_ENTRIES + step->usage.lanes.count;
        if (entries > TRACE_SLACK)
            break;
        superblock->count++;
        superblock->end = step_end(step);
        if (should_end_after(superblock, step, cache, superblock->end | (key & GUEST_INSIDE)))
            break;
    }
    return TRANSLATE_DONE;
}

static void enrol(struct builder *builder, const struct code_piece *piece, struct step *step)
{
    struct inventory *inventory = &builder->translator->inventory;
    step->id = 0;
    if (builder->is_counted)
        step->id = inventory_instruction(inventory, &step->insn, step->bytes, &step->usage,
                                         piece->origin, step->insn.address - piece->bias);
}

static bool reports_after(const struct step *step)
{
    ZydisMnemonic mnemonic = step->insn.info.mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_INT3 || mnemonic == ZYDIS_MNEMONIC_INT1 ||
           mnemonic == ZYDIS_MNEMONIC_INT;
}

static void build_step(struct builder *builder, const struct step *step)
{
    if (step->usage.is_repeated) {
        build_repetition(builder, step);
        return;
    }
    if (!step->usage.lanes.govern_access)
        build_accesses(builder, step);
    if (step->usage.lanes.mask != MASK_NONE)
        build_lanes(builder, step);
    if (transfers_control(step))
        build_transfer(builder, step);
    else
        build_copy(builder, step);

    builder->done++;
    builder->entries_done = builder->entries;
    if (reports_after(step)) {
        build_fault_point(builder, step_end(step), NO_REGISTER);
        EMIT(builder->code, 0x90); // so that the next instruction's fault point is another
    }
}

static bool ends_block(const struct step *step)
{
    return step->insn.flow == X86_FLOW_BRANCH || step->usage.lanes.mask != MASK_NONE;
}

// A loop within one superblock need fetch its first block only on the way in. It goes round past
// the entry at which changed code is noticed, so its code must be a file's.
static bool deserves_loop_entry(const struct builder *builder, const struct superblock *superblock)
{
    if (builder->has_contexts || !superblock->steps[0].are_flags_dead ||
        superblock->piece.origin->kind != CODE_FILE || superblock->piece.can_change ||
        !is_refetch_free(builder, superblock->start, superblock->end))
        return false;
    for (unsigned i = 0; i < superblock->count; i++) {
        if (superblock->steps[i].insn.target == superblock->start)
            return true;
    }
    return false;
}

// Gives the block's last step.
static struct step *build_block(struct builder *builder, struct superblock *superblock,
                                struct step *first, uint32_t passed_branch)
{
    struct step *last = first;
    while (!ends_block(last) && last + 1 < superblock->steps + superblock->count)
        last++;
    for (struct step *step = first; step <= last; step++)
        enrol(builder, &superblock->piece, step);
    if (first == superblock->steps && deserves_loop_entry(builder, superblock)) {
        build_fetches(builder, first, last + 1);
        build_loop_entry(builder, superblock->start);
        build_block_start(builder, passed_branch, 0, first->are_flags_dead);
    } else {
        build_block_start(builder, passed_branch, 0, first->are_flags_dead);
        build_fetches(builder, first, last + 1);
    }
    for (struct step *step = first; builder->is_counted && step <= last; step++)
        vec_push(&builder->translator->inventory.members, step->id);
    for (struct step *step = first; step <= last; step++)
        build_step(builder, step);
    return last;
}

static void build_steps(struct builder *builder, struct superblock *superblock)
{
    struct step *last = build_block(builder, superblock, superblock->steps, 0);
    while (last + 1 < superblock->steps + superblock->count) {
        uint32_t passed_branch = last->insn.flow == X86_FLOW_BRANCH ? last->id : 0;
        last = build_block(builder, superblock, last + 1, passed_branch);
    }
    if (last->usage.is_repeated || (transfers_control(last) && !can_go_on(last)))
        return;
    if (last->insn.flow == X86_FLOW_BRANCH)
        build_block_start(builder, last->id, 0, false);
    build_jump(builder, superblock->end);
}

static void build_region_entry(struct builder *builder, uint64_t address)
{
    emit_wide(builder->code, OPCODE_STORE, X86_RSP, LOCAL(region_rsp));
    builder->version = GUEST_INSIDE;
    build_jump(builder, address);
}

void superblock_translate(struct translator *translator, struct request request,
                          struct request_vec *guesses)
{
    struct superblock *superblock = translator->superblock;
    bool is_counted = !translator->map.region || request.key & GUEST_INSIDE;
    struct builder builder = {
        .translator = translator,
        .cache = &translator->cache,
        .code = &translator->cache.hot,
        .guesses = guesses,
        .version = request.key & GUEST_INSIDE,
        .is_counted = is_counted,
        .has_contexts = is_counted && translator->config->models & MODEL_CALLS,
        .last_line = UINT64_MAX,
        .stamped_span = span_of(translator->config, superblock->start),
    };
    struct entry_places entry = build_entry(&builder, superblock, request.is_indirect);
    if (superblock->enters_region)
        build_region_entry(&builder, superblock->start);
    else
        build_steps(&builder, superblock);
    build_block_end(&builder);
    uint32_t size = (uint32_t)MAX(superblock->end - superblock->start, 1);
    code_cache_publish(builder.cache, request.key, size, entry.direct, entry.indirect);
}
