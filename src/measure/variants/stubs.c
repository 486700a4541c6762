#include "measure/variants/stubs.h"

#include "measure/variants/rewrite.h"

#define TALLY(stubs, field) IN_WORKSPACE(tallies[(stubs)->tally].field)

struct stubs stubs_for(struct assembly *code, const struct plan *plan, enum copy_kind kind,
                       unsigned tally)
{
    struct stubs stubs = { code, plan, kind, tally, plan->counter, .counts = true };
    x86_reg_set spare = plan->spare;
    if (kind == COPY_BATCHED) {
        stubs.counter = ZYDIS_REGISTER_NONE;
        stubs.counts = false;
    } else if (kind != COPY_COUNTING && plan->subject->counter) {
        stubs.counter = plan->subject->counter;
        stubs.counts = false;
    } else if (!stubs.counter) {
        stubs.counter = take_general_register(&spare);
    }
    return stubs;
}

static ZydisEncoderOperand narrowed(ZydisEncoderOperand operand, int64_t offset, unsigned size)
{
    return asm_mem(operand.mem.base, operand.mem.displacement + offset, size);
}

static const ZydisRegister scratch_registers[] = { ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDX,
                                                   ZYDIS_REGISTER_RCX };

static void save_scratch(struct assembly *code, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ASM(code, MOV, IN_WORKSPACE(scratch[i]), asm_reg(scratch_registers[i]));
}

static void restore_scratch(struct assembly *code, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ASM(code, MOV, asm_reg(scratch_registers[i]), IN_WORKSPACE(scratch[i]));
}

static x86_reg_set borrowed_registers(const struct stubs *stubs)
{
    const struct plan *plan = stubs->plan;
    x86_reg_set borrowed = x86_reg_bit(plan->slot_base) | x86_reg_bit(plan->temporary);
    for (size_t i = 0; i < plan->walk_count; i++)
        borrowed |= x86_reg_bit(plan->walks[i].cursor);
    return borrowed | (stubs->counts ? x86_reg_bit(stubs->counter) : 0);
}

static void borrow(const struct stubs *stubs)
{
    struct assembly *code = stubs->code;
    const struct plan *plan = stubs->plan;
    x86_reg_set borrowed = borrowed_registers(stubs);
    for (ZydisRegister reg; (reg = take_general_register(&borrowed));)
        ASM(code, MOV, IN_WORKSPACE(borrowed[x86_gpr_of(reg)]), asm_reg(reg));
    if (plan->slot_base)
        ASM(code, MOV, asm_reg(plan->slot_base), IN_WORKSPACE(slots_address));
    for (size_t i = 0; i < plan->walk_count; i++) {
        ZydisEncoderOperand cursor = asm_reg(plan->walks[i].cursor);
        ASM(code, MOV, cursor, IN_WORKSPACE(cursors[i].at));
        ASM(code, CMP, cursor, IN_WORKSPACE(cursors[i].limit));
        ASM(code, CMOVNB, cursor, IN_WORKSPACE(cursors[i].low));
    }
}

static void give_back(const struct stubs *stubs)
{
    for (size_t i = 0; i < stubs->plan->walk_count; i++)
        ASM(stubs->code, MOV, IN_WORKSPACE(cursors[i].at), asm_reg(stubs->plan->walks[i].cursor));
    x86_reg_set borrowed = borrowed_registers(stubs);
    for (ZydisRegister reg; (reg = take_general_register(&borrowed));)
        ASM(stubs->code, MOV, asm_reg(reg), IN_WORKSPACE(borrowed[x86_gpr_of(reg)]));
}

// Writes rax to the ring, under a tag.
static void record(struct assembly *code, unsigned tag)
{
    ZydisEncoderOperand position = narrowed(IN_WORKSPACE(ring_position), 0, 2);
    ZydisEncoderOperand slot = asm_mem(ZYDIS_REGISTER_RDX, 0, 8);
    slot.mem.index = ZYDIS_REGISTER_RCX;
    slot.mem.scale = 8;
    ASM(code, MOV, ASM_REG(RDX), IN_WORKSPACE(ring_address));
    ASM(code, MOVZX, ASM_REG(ECX), position);
    ASM(code, MOV, slot, ASM_REG(RAX));
    slot.mem.displacement = RECORD_TAG_SHIFT / 8;
    slot.mem.size = 2;
    ASM(code, MOV, slot, asm_imm(tag));
    ASM(code, LEA, ASM_REG(ECX), asm_mem(ZYDIS_REGISTER_RCX, 1, 8));
    ASM(code, MOV, position, ASM_REG(CX));
}

static void record_mark(const struct stubs *stubs, unsigned tag)
{
    if (stubs->kind != COPY_ACCESS_LOG)
        return;
    save_scratch(stubs->code, 3);
    record(stubs->code, tag);
    restore_scratch(stubs->code, 3);
}

void stub_access(const struct stubs *stubs, const struct subject_insn *insn)
{
    if (stubs->kind != COPY_ACCESS_LOG || !subject_insn_is_logged(insn))
        return;
    save_scratch(stubs->code, 3);
    rewrite_as_lea(stubs->code, insn, ZYDIS_REGISTER_RAX);
    record(stubs->code, TAG_FIRST_INSN + subject_index(stubs->plan->subject, insn));
    restore_scratch(stubs->code, 3);
}

void stub_branch(const struct stubs *stubs, const struct subject_insn *insn, bool has_fallen)
{
    if (stubs->kind != COPY_ACCESS_LOG || insn->insn.flow != X86_FLOW_BRANCH)
        return;
    save_scratch(stubs->code, 3);
    ASM(stubs->code, MOV, ASM_REG(EAX), asm_imm(has_fallen));
    record(stubs->code, TAG_FIRST_INSN + subject_index(stubs->plan->subject, insn));
    restore_scratch(stubs->code, 3);
}

static void read_count(const struct stubs *stubs)
{
    ASM(stubs->code, MOV, ASM_REG(RAX),
        stubs->counter ? asm_gpr(x86_gpr_of(stubs->counter), 8) : IN_WORKSPACE(iterations));
}

void stub_entry(const struct stubs *stubs)
{
    struct assembly *code = stubs->code;
    borrow(stubs);
    record_mark(stubs, TAG_ENTRY);
    ASM(code, INC, TALLY(stubs, entries));
    if (stubs->kind == COPY_BATCHED)
        return;
    save_scratch(code, 2);
    read_count(stubs);
    ASM(code, NEG, ASM_REG(RAX));
    ASM(code, MOV, IN_WORKSPACE(minus_count), ASM_REG(RAX));
    ASM(code, LFENCE);
    ASM(code, RDTSC);
    ASM(code, NEG, ASM_REG(EAX));
    ASM(code, MOV, IN_WORKSPACE(minus_start), ASM_REG(RAX));
    restore_scratch(code, 2);
    ASM(code, LFENCE);
}

void stub_iteration(const struct stubs *stubs)
{
    record_mark(stubs, TAG_ITERATION);
    if (stubs->counts && stubs->counter)
        ASM(stubs->code, LEA, asm_reg(stubs->counter), asm_mem(stubs->counter, 1, 8));
    else if (stubs->counts)
        ASM(stubs->code, INC, IN_WORKSPACE(iterations));
}

// Adds a field of the workspace to rax, or to eax.
static void add_field(struct assembly *code, ZydisEncoderOperand field, ZydisRegister sum)
{
    ZydisEncoderOperand both = asm_mem(ZYDIS_REGISTER_RAX, 0, 8);
    both.mem.index = ZYDIS_REGISTER_RDX;
    both.mem.scale = 1;
    ASM(code, MOV, ASM_REG(RDX), field);
    ASM(code, LEA, asm_reg(sum), both);
}

static void accumulate(struct assembly *code, ZydisEncoderOperand total)
{
    add_field(code, total, ZYDIS_REGISTER_RAX);
    ASM(code, MOV, total, ASM_REG(RAX));
}

// Only the low half of the time-stamp counter is read, since no burst lasts for a second.
static void stop_the_clock(const struct stubs *stubs)
{
    struct assembly *code = stubs->code;
    ASM(code, LFENCE);
    ASM(code, RDTSC);
    add_field(code, IN_WORKSPACE(minus_start), ZYDIS_REGISTER_EAX);
    accumulate(code, TALLY(stubs, ticks));

    restore_scratch(code, 2);
    read_count(stubs);
    add_field(code, IN_WORKSPACE(minus_count), ZYDIS_REGISTER_RAX);
    if (ZydisRegisterGetClass(stubs->counter) == ZYDIS_REGCLASS_GPR32)
        ASM(code, CDQE);
    accumulate(code, TALLY(stubs, progress));
}

void stub_exit(const struct stubs *stubs, enum exit_kind kind)
{
    struct assembly *code = stubs->code;
    if (stubs->kind != COPY_BATCHED) {
        save_scratch(code, 2);
        stop_the_clock(stubs);
        if (kind != EXIT_SWITCH) {
            ASM(code, MOV, ASM_REG(EAX), asm_imm(1));
            accumulate(code, kind == EXIT_END ? TALLY(stubs, exits) : TALLY(stubs, calls));
        }
        restore_scratch(code, 2);
    }
    give_back(stubs);
}
