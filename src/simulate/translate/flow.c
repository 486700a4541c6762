// Transfers of control. Direct ones are chained. An indirect one borrows rcx for its target, and
// jumps through the thread's table to an entry that checks it.
#include "simulate/translate/builder.h"
#include "x86/operands.h"

#define BRANCH_OPCODE_SIZE 2
#define CONDITION_MASK 0xf
#define PREFIX_REPNE 0xf2
#define PREFIX_REP 0xf3

static void guess(struct builder *builder, uint64_t address, bool is_indirect)
{
    vec_push(builder->guesses,
             (struct request){ .key = address | builder->version, .is_indirect = is_indirect });
}

// `opcode_size` is 1 for a jump; a conditional branch has two bytes, and a condition.
static void build_link(struct builder *builder, uint32_t opcode_size, enum condition condition,
                       uint64_t target)
{
    uint64_t key = target | builder->version;
    bool goes_round = builder->loop_entry && target == builder->translator->superblock->start;
    if (!goes_round && !code_cache_find(builder->cache, key)) {
        emit_patchable(builder->code, opcode_size, sizeof(uint32_t));
        guess(builder, target, false);
    }
    uint32_t place = opcode_size == BRANCH_OPCODE_SIZE ? emit_branch(builder->code, condition, 0)
                                                       : emit_jump(builder->code, 0);
    if (goes_round)
        emit_retarget(builder->code->base, place, builder->loop_entry);
    else
        code_cache_link(builder->cache, place, key);
}

void build_jump(struct builder *builder, uint64_t target)
{
    build_departure(builder, target);
    build_advance(builder);
    build_link(builder, 1, 0, target);
}

// For jrcxz and loop, which have only a short form. Their opcode has just been written.
static void build_short_branch(struct builder *builder, uint64_t target)
{
    struct emitter *code = builder->code;
    EMIT(code, 2, OPCODE_SHORT_JUMP, 0);
    uint32_t skipped = code->at;
    build_link(builder, 1, 0, target);
    code->base[skipped - 1] = (uint8_t)(code->at - skipped);
}

static void build_branch(struct builder *builder, const struct step *step)
{
    const ZydisDecodedInstruction *info = &step->insn.info;
    build_branch_entry(builder, step);
    build_departure(builder, step->insn.target);
    build_advance(builder);
    if (info->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && (info->opcode & 0xfc) == 0xe0) {
        if (info->address_width == 32)
            EMIT(builder->code, PREFIX_ADDRESS_SIZE);
        EMIT(builder->code, info->opcode);
        build_short_branch(builder, step->insn.target);
    } else {
        build_link(builder, BRANCH_OPCODE_SIZE, info->opcode & CONDITION_MASK, step->insn.target);
    }
    build_branch_not_taken(builder, step);
}

static void build_push_return(struct builder *builder, const struct step *step,
                              enum x86_gpr borrowed)
{
    uint64_t address = step_end(step);
    if (!fits_int32(address))
        emit_constant(builder->code, SCRATCH, address);
    build_fault_point(builder, step->insn.address, borrowed);
    if (fits_int32(address))
        emit_push_constant(builder->code, (int32_t)address);
    else
        EMIT(builder->code, 0x41, 0x52); // push r10
    if (builder->has_contexts) {
        build_advance(builder);
        emit_constant(builder->code, SCRATCH, step->id);
        build_helper_call(builder, builder->cache->entries.enter_callee);
    }
}

static void build_target_load(struct builder *builder, const struct step *step)
{
    const ZydisDecodedOperand *operand = &step->insn.operands[0];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        build_restore(builder, (uint16_t)x86_reg_bit(operand->reg.value));
        emit_move(builder->code, X86_RCX, x86_gpr_of(operand->reg.value));
    } else {
        build_fault_point(builder, step->insn.address, NO_REGISTER);
        emit_wide(builder->code, OPCODE_LOAD, X86_RCX, at_register(SCRATCH, 0));
    }
}

// Inside a region, any indirect transfer may be the one that leaves it. The helper sees to that.
static void build_lookup(struct builder *builder)
{
    build_departure(builder, ANYWHERE);
    build_advance(builder);
    if (builder->version) {
        emit_jump(builder->code, builder->cache->entries.lookup);
        return;
    }
    struct memory_form slot = at_gs(GUEST_AT(jumps));
    slot.index = SCRATCH;
    slot.scale = sizeof(uint64_t);
    EMIT(builder->code, 0x44, 0x0f, 0xb7, 0xd1); // movzx r10d, cx
    emit_jump_through(builder->code, slot);
}

static void build_indirect(struct builder *builder, const struct step *step)
{
    const ZydisDecodedOperand *operand = &step->insn.operands[0];
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        build_address(builder, step, operand, memory_form_of(&step->insn, operand));
    emit_wide(builder->code, OPCODE_STORE, X86_RCX, LOCAL(borrowed));
    build_target_load(builder, step);
    build_branch_entry(builder, step);
    if (step->insn.flow == X86_FLOW_INDIRECT_CALL)
        build_push_return(builder, step, X86_RCX);
    build_lookup(builder);
}

static void build_return(struct builder *builder, const struct step *step)
{
    emit_wide(builder->code, OPCODE_STORE, X86_RCX, LOCAL(borrowed));
    build_fault_point(builder, step->insn.address, NO_REGISTER);
    EMIT(builder->code, 0x59); // pop rcx
    if (step->insn.info.operand_count_visible) {
        int32_t dropped = (uint16_t)step->insn.operands[0].imm.value.u;
        emit_wide(builder->code, OPCODE_LEA, X86_RSP, at_register(X86_RSP, dropped));
    }
    build_lookup(builder);
}

static void build_system_call(struct builder *builder, const struct step *step)
{
    build_departure(builder, ANYWHERE);
    build_advance(builder);
    emit_constant(builder->code, SCRATCH, step_end(step));
    emit_jump(builder->code, builder->cache->entries.call);
}

void build_transfer(struct builder *builder, const struct step *step)
{
    enum x86_flow flow = step->insn.flow;
    if (step->insn.info.mnemonic == ZYDIS_MNEMONIC_XBEGIN) {
        // A transaction may always abort, and one that filled the trace would.
        emit_constant(builder->code, X86_RAX, 0);
        flow = X86_FLOW_JUMP;
    }
    if (flow == X86_FLOW_CALL)
        build_push_return(builder, step, NO_REGISTER);

    if (flow == X86_FLOW_BRANCH)
        build_branch(builder, step);
    else if (flow == X86_FLOW_JUMP || flow == X86_FLOW_CALL)
        build_jump(builder, step->insn.target);
    else if (flow == X86_FLOW_RETURN)
        build_return(builder, step);
    else if (flow == X86_FLOW_NEXT)
        build_system_call(builder, step);
    else
        build_indirect(builder, step);
    if (x86_flow_is_call(flow) || flow == X86_FLOW_NEXT)
        guess(builder, step_end(step), true);
}

static void build_without_repeat(struct builder *builder, const struct step *step)
{
    build_fault_point(builder, step->insn.address, NO_REGISTER);
    for (unsigned i = 0; i < step->insn.info.length; i++) {
        if (step->bytes[i] != PREFIX_REP && step->bytes[i] != PREFIX_REPNE)
            EMIT(builder->code, step->bytes[i]);
    }
}

// A loop of two blocks: one tests rcx and counts as the instruction, and one does the work.
void build_repetition(struct builder *builder, const struct step *step)
{
    const ZydisDecodedInstruction *info = &step->insn.info;
    build_departure(builder, step_end(step));
    build_advance(builder);
    EMIT(builder->code, OPCODE_JRCXZ);
    build_short_branch(builder, step_end(step));

    build_block_start(builder, 0, step->id, false);
    build_accesses(builder, step);
    build_without_repeat(builder, step);
    emit_wide(builder->code, OPCODE_LEA, X86_RCX, at_register(X86_RCX, -1));
    build_advance(builder);
    if (x86_writes_flags(&step->insn)) {
        bool ends_if_equal = info->attributes & ZYDIS_ATTRIB_HAS_REPNE;
        build_link(builder, BRANCH_OPCODE_SIZE,
                   ends_if_equal ? CONDITION_EQUAL : CONDITION_NOT_EQUAL, step_end(step));
    }
    build_jump(builder, step->insn.address);
}
