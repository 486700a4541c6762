// Lends r10 and r11 back to the instructions that use them, and copies instructions.
// What the program writes to either goes to the thread's locals at once.
#include "simulate/translate/builder.h"
#include "x86/operands.h"

#define BIT(gpr) (1u << (gpr))
#define MODRM_REG_FIELD 0x38
#define REX_B 0x01
#define VEX_NOT_B 0x20
#define VEX_2_BYTE 0xc5

static void park_cursor(struct builder *builder)
{
    if (!builder->is_cursor_parked)
        emit_wide(builder->code, OPCODE_STORE, CURSOR, LOCAL(cursor));
    builder->is_cursor_parked = true;
}

void build_restore(struct builder *builder, uint16_t gprs)
{
    if (gprs & BIT(SCRATCH) && !builder->scratch_holds_value) {
        emit_wide(builder->code, OPCODE_LOAD, SCRATCH, LOCAL(r10));
        builder->scratch_holds_value = true;
    }
    if (gprs & BIT(CURSOR) && !builder->cursor_holds_value) {
        park_cursor(builder);
        emit_wide(builder->code, OPCODE_LOAD, CURSOR, LOCAL(r11));
        builder->cursor_holds_value = true;
    }
}

void build_claim_cursor(struct builder *builder)
{
    if (builder->cursor_holds_value)
        emit_wide(builder->code, OPCODE_LOAD, CURSOR, LOCAL(cursor));
    builder->cursor_holds_value = false;
}

void build_advance(struct builder *builder)
{
    build_claim_cursor(builder);
    if (builder->entries) {
        int32_t distance = (int32_t)builder->entries * GUEST_CURSOR_STEP;
        emit_wide(builder->code, OPCODE_LEA, CURSOR, at_register(CURSOR, distance));
        builder->is_cursor_parked = false;
    }
    builder->entries = builder->entries_done = 0;
}

void build_fault_point(struct builder *builder, uint64_t address, enum x86_gpr borrowed)
{
    struct fault_point point = {
        .address = address,
        .place = builder->code->at,
        .block = builder->block,
        .done = (uint8_t)builder->done,
        .entries = (uint8_t)builder->entries_done,
        .borrowed = (uint8_t)borrowed,
        .is_cursor_parked = builder->is_cursor_parked,
    };
    vec_push(&builder->cache->points, point);
}

void build_helper_call(struct builder *builder, uint32_t entry)
{
    emit_wide(builder->code, OPCODE_STORE, X86_RSP, LOCAL(rsp));
    emit_wide(builder->code, OPCODE_LOAD, X86_RSP, LOCAL(helper_stack));
    emit_call(builder->code, entry);
    emit_wide(builder->code, OPCODE_LOAD, X86_RSP, LOCAL(rsp));
    builder->scratch_holds_value = builder->is_cursor_parked = false;
}

static const ZydisDecodedOperand *rip_relative_operand(const struct x86_insn *insn)
{
    if (!(insn->info.attributes & ZYDIS_ATTRIB_IS_RELATIVE))
        return NULL;
    x86_foreach_operand (operand, insn) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP))
            return operand;
    }
    return NULL;
}

// These cannot be named in an instruction that has a REX prefix.
static bool uses_high_byte(const struct x86_insn *insn)
{
    x86_foreach_operand (operand, insn) {
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH)
            return true;
    }
    return false;
}

// A register through which the instruction can reach its RIP-relative operand.
static enum x86_gpr choose_base(const struct step *step)
{
    static const enum x86_gpr spares[] = { X86_RSI, X86_RDI, X86_RBX };
    unsigned used = step->usage.read_gprs | step->usage.written_gprs;
    if (!(step->usage.read_gprs & BIT(SCRATCH)) && !uses_high_byte(&step->insn))
        return SCRATCH;
    const enum x86_gpr *spare = spares;
    while (used & BIT(*spare))
        spare++;
    return *spare;
}

// Writes all that comes before ModRM, with the bit that extends the base register as given.
static void emit_head(struct emitter *code, const struct step *step, bool is_base_extended)
{
    const ZydisDecodedInstruction *info = &step->insn.info;
    bool has_rex = info->attributes & ZYDIS_ATTRIB_HAS_REX;
    size_t at = has_rex ? info->raw.rex.offset : info->raw.prefix_count;
    const uint8_t *bytes = step->bytes;
    uint8_t vex_b = is_base_extended ? 0 : VEX_NOT_B;
    emit_bytes(code, bytes, at);
    if (has_rex) {
        EMIT(code, (uint8_t)((bytes[at] & ~REX_B) | is_base_extended));
        at += 1;
    } else if (info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
               info->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW) {
        if (is_base_extended)
            EMIT(code, 0x40 | REX_B);
    } else if (bytes[at] == VEX_2_BYTE) {
        // The three-byte form: the same R, no X, opcode map 1, and no W.
        EMIT(code, 0xc4, (bytes[at + 1] & 0x80) | 0x41 | vex_b, bytes[at + 1] & 0x7f);
        at += 2;
    } else {
        EMIT(code, bytes[at], (uint8_t)((bytes[at + 1] & ~VEX_NOT_B) | vex_b));
        at += 2;
    }
    emit_bytes(code, bytes + at, info->raw.modrm.offset - at);
}

// The cache cannot be within 2 GiB of all the program's files, so the address goes in a register.
static void build_relocated(struct builder *builder, const struct step *step, uint64_t address)
{
    const ZydisDecodedInstruction *info = &step->insn.info;
    struct emitter *code = builder->code;
    enum x86_gpr base = choose_base(step);
    enum x86_gpr borrowed = base == SCRATCH ? NO_REGISTER : base;
    if (base == SCRATCH)
        builder->scratch_holds_value = false;
    else
        emit_wide(code, OPCODE_STORE, base, LOCAL(borrowed));
    emit_constant(code, base, address);

    build_fault_point(builder, step->insn.address, borrowed);
    size_t tail = info->raw.disp.offset + sizeof(int32_t);
    emit_head(code, step, base >= X86_R8);
    EMIT(code, (uint8_t)((step->bytes[info->raw.modrm.offset] & MODRM_REG_FIELD) | base % 8));
    emit_bytes(code, step->bytes + tail, info->length - tail);
    if (base != SCRATCH)
        emit_wide(code, OPCODE_LOAD, base, LOCAL(borrowed));
}

static void build_instruction(struct builder *builder, const struct step *step)
{
    const struct x86_insn *insn = &step->insn;
    const ZydisDecodedOperand *relative = rip_relative_operand(insn);
    uint64_t address = relative ? step_end(step) + (uint64_t)relative->mem.disp.value : 0;
    if (!relative) {
        build_fault_point(builder, insn->address, NO_REGISTER);
        emit_bytes(builder->code, step->bytes, insn->info.length);
    } else if (insn->info.mnemonic == ZYDIS_MNEMONIC_LEA && insn->info.operand_width == 64 &&
               insn->info.address_width == 64) {
        emit_constant(builder->code, x86_gpr_of(insn->operands[0].reg.value), address);
    } else {
        build_relocated(builder, step, address);
    }
}

void build_copy(struct builder *builder, const struct step *step)
{
    const struct usage *usage = &step->usage;
    struct emitter *code = builder->code;
    if (step->insn.info.mnemonic == ZYDIS_MNEMONIC_NOP ||
        step->insn.info.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        return;
    build_restore(builder, usage->read_gprs);
    if (usage->written_gprs & BIT(CURSOR))
        park_cursor(builder);
    build_instruction(builder, step);

    if (usage->written_gprs & BIT(SCRATCH)) {
        emit_wide(code, OPCODE_STORE, SCRATCH, LOCAL(r10));
        builder->scratch_holds_value = true;
    }
    if (usage->written_gprs & BIT(CURSOR)) {
        emit_wide(code, OPCODE_STORE, CURSOR, LOCAL(r11));
        builder->cursor_holds_value = true;
    }
    if (step->insn.info.mnemonic == ZYDIS_MNEMONIC_WRFSBASE) {
        EMIT(code, 0xf3, 0x49, 0x0f, 0xae, 0xc2); // rdfsbase r10
        emit_wide(code, OPCODE_STORE, SCRATCH, LOCAL(fs_base));
        builder->scratch_holds_value = false;
    }
}
