// The code that counts blocks, and enters accesses and branches in the trace.
#include "simulate/translate/builder.h"
#include "x86/operands.h"

static bool has_model(const struct builder *builder, unsigned models)
{
    return builder->translator->config->models & models;
}

void build_block_end(struct builder *builder)
{
    if (!builder->site_count_place)
        return;
    const struct inventory *inventory = &builder->translator->inventory;
    uint32_t count =
        (uint32_t)inventory->block_sites.count - inventory->blocks.items[builder->block].first_site;
    memcpy(builder->code->base + builder->site_count_place, &count, sizeof count);
    builder->site_count_place = 0;
}

static void build_context_lookup(struct builder *builder)
{
    build_advance(builder);
    emit_constant(builder->code, SCRATCH, (uint64_t)UINT32_MAX << 32 | builder->block);
    builder->site_count_place = builder->code->at - (uint32_t)sizeof(uint32_t);
    build_helper_call(builder, builder->cache->entries.enter_block);
}

void build_block_start(struct builder *builder, uint32_t passed_branch, uint32_t extra_of,
                       bool are_flags_dead)
{
    build_block_end(builder);
    builder->done = 0;
    if (!builder->is_counted)
        return;
    builder->block = inventory_add_block(&builder->translator->inventory, passed_branch, extra_of);
    struct memory_form count = at_gs(GUEST_AT(counts) + (int32_t)(builder->block * 8));
    if (builder->has_contexts) {
        build_context_lookup(builder);
    } else if (are_flags_dead) {
        emit_increment(builder->code, count);
    } else {
        emit_wide(builder->code, OPCODE_LOAD, SCRATCH, count);
        emit_wide(builder->code, OPCODE_LEA, SCRATCH, at_register(SCRATCH, 1));
        emit_wide(builder->code, OPCODE_STORE, SCRATCH, count);
        builder->scratch_holds_value = false;
    }
}

static struct memory_form tag_slot(int entry)
{
    struct memory_form slot = at_register(CURSOR, entry * (int)sizeof(uint32_t));
    slot.segment = PREFIX_GS;
    return slot;
}

// Gives the place for its tag.
static struct memory_form claim_entry(struct builder *builder)
{
    builder->stamped_span = NO_SPAN;
    return tag_slot((int)builder->entries++);
}

static struct memory_form next_address_slot(const struct builder *builder)
{
    struct memory_form slot = at_sum(CURSOR, CURSOR);
    slot.segment = PREFIX_GS;
    slot.displacement = (int32_t)(builder->entries * sizeof(uint64_t));
    return slot;
}

uint32_t build_site(struct builder *builder, uint32_t site)
{
    if (!builder->has_contexts)
        return site;
    struct inventory *inventory = &builder->translator->inventory;
    vec_push(&inventory->block_sites, site);
    return (uint32_t)inventory->block_sites.count - 1 -
           inventory->blocks.items[builder->block].first_site;
}

// Completes an entry whose address has been stored.
static void build_tag(struct builder *builder, uint32_t tag)
{
    struct memory_form slot = claim_entry(builder);
    if (!builder->has_contexts) {
        emit_store_narrow_constant(builder->code, slot, tag);
        return;
    }
    emit_narrow(builder->code, OPCODE_LOAD, SCRATCH, LOCAL(tag_base));
    emit_narrow(builder->code, OPCODE_LEA, SCRATCH, at_register(SCRATCH, (int32_t)tag));
    emit_narrow(builder->code, OPCODE_STORE, SCRATCH, slot);
    builder->scratch_holds_value = false;
}

static void store_address(struct builder *builder, enum x86_gpr holder)
{
    build_claim_cursor(builder);
    emit_wide(builder->code, OPCODE_STORE, holder, next_address_slot(builder));
}

static void store_fixed_address(struct builder *builder, uint64_t address)
{
    if (fits_int32(address)) {
        build_claim_cursor(builder);
        emit_store_wide_constant(builder->code, next_address_slot(builder), (int32_t)address);
    } else {
        emit_constant(builder->code, SCRATCH, address);
        builder->scratch_holds_value = false;
        store_address(builder, SCRATCH);
    }
}

void build_fixed_entry(struct builder *builder, uint64_t address, uint32_t tag)
{
    store_fixed_address(builder, address);
    build_tag(builder, tag);
}

struct memory_form memory_form_of(const struct x86_insn *insn, const ZydisDecodedOperand *operand)
{
    return (struct memory_form){
        .base = x86_gpr_of(operand->mem.base),
        .index = x86_gpr_of(operand->mem.index),
        .scale = MAX(operand->mem.scale, 1),
        .is_32_bit = insn->info.address_width == 32 && operand->mem.base != ZYDIS_REGISTER_RSP,
        .displacement = (int32_t)operand->mem.disp.value,
    };
}

// Nothing adds without a register or the flags, so rax is borrowed.
static void add_fs_base(struct emitter *code)
{
    emit_wide(code, OPCODE_STORE, X86_RAX, LOCAL(borrowed));
    emit_wide(code, OPCODE_LOAD, X86_RAX, LOCAL(fs_base));
    emit_wide(code, OPCODE_LEA, SCRATCH, at_sum(SCRATCH, X86_RAX));
    emit_wide(code, OPCODE_LOAD, X86_RAX, LOCAL(borrowed));
}

// Whatever the segment.
static bool names_fixed_offset(const struct step *step, const ZydisDecodedOperand *operand,
                               uint64_t *offset)
{
    bool is_relative =
        operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP;
    *offset = (uint64_t)operand->mem.disp.value + (is_relative ? step_end(step) : 0);
    if (step->insn.info.address_width == 32)
        *offset = (uint32_t)*offset;
    return is_relative || (operand->mem.base == ZYDIS_REGISTER_NONE &&
                           x86_gpr_of(operand->mem.index) == NO_REGISTER);
}

void build_address(struct builder *builder, const struct step *step,
                   const ZydisDecodedOperand *operand, struct memory_form memory)
{
    struct emitter *code = builder->code;
    bool has_fs = operand->mem.segment == ZYDIS_REGISTER_FS;
    uint64_t offset;
    if (!names_fixed_offset(step, operand, &offset)) {
        build_restore(builder, (uint16_t)(1 << memory.base | 1 << memory.index));
        emit_wide(code, OPCODE_LEA, SCRATCH, memory);
    } else if (has_fs && fits_int32(offset)) {
        emit_wide(code, OPCODE_LOAD, SCRATCH, LOCAL(fs_base));
        emit_wide(code, OPCODE_LEA, SCRATCH, at_register(SCRATCH, (int32_t)offset));
        has_fs = false;
    } else {
        emit_constant(code, SCRATCH, offset);
    }
    if (has_fs)
        add_fs_base(code);
    builder->scratch_holds_value = false;
}

static void store_access_address(struct builder *builder, const struct step *step,
                                 const struct access *access)
{
    const ZydisDecodedOperand *operand = access->operand;
    struct memory_form memory = memory_form_of(&step->insn, operand);
    memory.displacement += access->offset;
    bool has_fs = operand->mem.segment == ZYDIS_REGISTER_FS;
    uint64_t address;
    if (!has_fs && names_fixed_offset(step, operand, &address)) {
        store_fixed_address(builder, address);
    } else if (!has_fs && memory.index == NO_REGISTER && !memory.displacement &&
               !memory.is_32_bit && memory.base != CURSOR) {
        build_restore(builder, (uint16_t)(1 << memory.base));
        store_address(builder, memory.base);
    } else {
        build_address(builder, step, operand, memory);
        store_address(builder, SCRATCH);
    }
}

static uint32_t first_site(const struct builder *builder, const struct step *step)
{
    return builder->translator->inventory.instructions.items[step->id].first_site;
}

uint32_t build_access_tag(struct builder *builder, const struct step *step, unsigned access)
{
    const struct access *made = &step->usage.accesses[access];
    uint32_t site = step->id ? build_site(builder, first_site(builder, step) + access) : 0;
    return trace_data_tag(site, MIN(made->bytes, TRACE_MAX_SIZE), made->is_written);
}

void build_accesses(struct builder *builder, const struct step *step)
{
    if (!has_model(builder, MODELS_OF_DATA))
        return;
    for (unsigned i = 0; i < step->usage.access_count; i++) {
        store_access_address(builder, step, &step->usage.accesses[i]);
        build_tag(builder, build_access_tag(builder, step, i));
    }
}

// The predictor tells branches apart by site, so theirs are the same in every context. An entry
// before each says which context pays.
static uint32_t branch_site(const struct builder *builder, const struct step *step)
{
    return step->id ? first_site(builder, step) + step->usage.access_count : 0;
}

void build_branch_entry(struct builder *builder, const struct step *step)
{
    if (!has_model(builder, MODEL_BRANCH) || !step->id)
        return;
    build_claim_cursor(builder);
    if (builder->has_contexts)
        build_tag(builder, trace_payer_tag(build_site(builder, branch_site(builder, step))));
    uint32_t tag = trace_conditional_tag(branch_site(builder, step), true);
    if (step->insn.flow != X86_FLOW_BRANCH) {
        store_address(builder, X86_RCX);
        tag = trace_indirect_tag(branch_site(builder, step));
    }
    emit_store_narrow_constant(builder->code, claim_entry(builder), tag);
}

void build_branch_not_taken(struct builder *builder, const struct step *step)
{
    if (has_model(builder, MODEL_BRANCH) && step->id) {
        uint32_t tag = trace_conditional_tag(branch_site(builder, step), false);
        emit_store_narrow_constant(builder->code, tag_slot(-1), tag);
    }
}
