#include "machine/costs/test_insn.h"

#include "x86/operands.h"

// Just above 1, and with a full mantissa: chains stay finite, and dividers take no short cut.
#define NEAR_ONE_AS_DOUBLE UINT64_C(0x3ff000010c6f7a0b)
#define NEAR_ONE_AS_FLOATS UINT64_C(0x3f8000473f800047)
#define SHORT_DISPLACEMENTS 128
#define GATHER_MASK 2
#define GATHER_INDEX 0

static enum specimen_kind register_kind(ZydisRegister reg)
{
    ZydisRegisterClass class = ZydisRegisterGetClass(reg);
    if (x86_reg_bit(reg) & X86_ALL_GPRS)
        return SPECIMEN_GPR;
    if (class == ZYDIS_REGCLASS_MASK)
        return SPECIMEN_MASK;
    if (class == ZYDIS_REGCLASS_FLAGS)
        return SPECIMEN_FLAGS;
    return x86_reg_bit(reg) ? SPECIMEN_VECTOR : SPECIMEN_NONE;
}

static bool is_gather(const struct specimen *specimen)
{
    return specimen->memory >= 0 &&
           specimen->insn.operands[specimen->memory].mem.type == ZYDIS_MEMOP_TYPE_VSIB;
}

// The short encodings on the accumulator have longer ones on any register.
static bool can_choose(const ZydisDecodedOperand *operand)
{
    return operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT ||
           (operand->visibility == ZYDIS_OPERAND_VISIBILITY_IMPLICIT &&
            x86_gpr_of(operand->reg.value) == X86_RAX);
}

static bool describe_register(const struct specimen *specimen, const ZydisDecodedOperand *operand,
                              struct specimen_operand *described)
{
    ZydisRegister reg = operand->reg.value;
    if (reg == ZYDIS_REGISTER_MXCSR)
        return !described->is_written;
    if (operand->encoding == ZYDIS_OPERAND_ENCODING_MASK && reg == ZYDIS_REGISTER_K0)
        return true;
    described->kind = register_kind(reg);
    described->is_fixed = !can_choose(operand);
    described->is_read |= operand->actions & ZYDIS_OPERAND_ACTION_CONDWRITE;
    if (described->kind == SPECIMEN_FLAGS)
        described->is_read = specimen->insn.info.cpu_flags && specimen->insn.info.cpu_flags->tested;
    if (described->kind == SPECIMEN_GPR) {
        described->number = (uint8_t)x86_gpr_of(reg);
        return !described->is_fixed || described->number <= X86_RDX;
    }
    if (is_gather(specimen) && described->is_written && operand != specimen->insn.operands) {
        described->is_fixed = true;
        described->number = described->kind == SPECIMEN_MASK ? BENCH_MASK : GATHER_MASK;
    }
    return described->kind != SPECIMEN_NONE;
}

static bool describe_operand(struct specimen *specimen, unsigned i)
{
    const ZydisDecodedOperand *operand = &specimen->insn.operands[i];
    struct specimen_operand *described = &specimen->operands[i];
    described->is_read = x86_operand_is_read(operand);
    described->is_written = x86_operand_is_written(operand);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return describe_register(specimen, operand, described);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if ((int)i == specimen->memory) {
        described->kind = SPECIMEN_MEMORY;
    } else if (operand->mem.base != ZYDIS_REGISTER_RIP) {
        described->kind = SPECIMEN_GPR;
        described->is_read = true;
    }
    return operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT;
}

// These stall or change the whole core, so what they cost alone says little of a loop.
static bool is_antisocial(const struct x86_insn *insn)
{
    switch (insn->info.meta.category) {
    case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_XSAVE:
    case ZYDIS_CATEGORY_XSAVEOPT:
    case ZYDIS_CATEGORY_RDWRFSGS:
    case ZYDIS_CATEGORY_PKU:
    case ZYDIS_CATEGORY_WAITPKG:
    case ZYDIS_CATEGORY_VTX:
    case ZYDIS_CATEGORY_X87_ALU:
    case ZYDIS_CATEGORY_FLAGOP:
        return true;
    default:
        return insn->flow != X86_FLOW_NEXT || insn->info.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED;
    }
}

static struct bench_data data_for(const struct specimen *specimen)
{
    struct bench_data data = BENCH_PLAIN_DATA;
    const ZydisDecodedOperand *source = NULL;
    for (unsigned i = 0; i < specimen->insn.info.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &specimen->insn.operands[i];
        enum specimen_kind kind = specimen->operands[i].kind;
        if (kind == SPECIMEN_VECTOR) {
            unsigned bits = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
            data.vector_bytes = MAX(data.vector_bytes, bits / 8);
        }
        if (kind == SPECIMEN_VECTOR || kind == SPECIMEN_MEMORY)
            source = operand;
    }
    if (source && specimen->uses_vectors)
        data.pattern = source->element_size == 64 ? NEAR_ONE_AS_DOUBLE : NEAR_ONE_AS_FLOATS;
    else if (source && source->size < 64) // no part of it may be zero, lest it be a divisor
        data.pattern *= source->size == 32 ? UINT64_C(0x100000001) : UINT64_C(0x1000100010001);
    return data;
}

static bool describe_operands(struct specimen *specimen)
{
    for (unsigned i = 0; i < specimen->count; i++) {
        const struct specimen_operand *operand = &specimen->operands[i];
        if (!describe_operand(specimen, i))
            return false;
        specimen->uses_gprs |= operand->kind == SPECIMEN_GPR || operand->kind == SPECIMEN_FLAGS;
        specimen->uses_vectors |=
            operand->kind == SPECIMEN_VECTOR || operand->kind == SPECIMEN_MASK;
        if (specimen->result < 0 && operand->is_written)
            specimen->result = (int)i;
    }
    specimen->data = data_for(specimen);
    return true;
}

bool specimen_init(struct specimen *specimen, const struct insn_form *form)
{
    *specimen = (struct specimen){
        .result = -1, .memory = -1, .is_unaligned = form->is_unaligned, .data = BENCH_PLAIN_DATA
    };
    struct x86_insn *insn = &specimen->insn;
    if (!x86_decode(form->example, form->length, 0, insn))
        return false;
    if (insn->flow == X86_FLOW_BRANCH || insn->flow == X86_FLOW_JUMP)
        return specimen->uses_gprs = true;
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_NOP)
        return true;
    if (is_antisocial(insn) || insn->info.operand_count > COST_OPERAND_LIMIT)
        return false;

    const ZydisDecodedOperand *memory = x86_memory_operand(insn);
    specimen->memory = memory ? (int)(memory - insn->operands) : -1;
    specimen->count = insn->info.operand_count;
    specimen->is_idiom = insn_is_idiom(insn);
    if (!describe_operands(specimen) ||
        !ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
            &insn->info, insn->operands, insn->info.operand_count_visible, &specimen->request)))
        return false;
    specimen->request.prefixes &= ZYDIS_ATTRIB_HAS_LOCK;
    specimen->request.address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_NONE;
    return true;
}

static bool has_fixed_gpr(const struct specimen *specimen)
{
    for (unsigned i = 0; i < specimen->count; i++) {
        if (specimen->operands[i].kind == SPECIMEN_GPR && specimen->operands[i].is_fixed)
            return true;
    }
    return false;
}

// Outputs rotate through enough registers to hide the latency of those that are inputs too.
static uint8_t output_number(const struct specimen *specimen, enum specimen_kind kind,
                             unsigned serial, bool is_sharing)
{
    if (kind == SPECIMEN_VECTOR)
        return (uint8_t)(3 + serial % (is_sharing ? 7 : 13));
    if (kind == SPECIMEN_MASK)
        return (uint8_t)(2 + serial % 6);
    static const uint8_t gprs[] = { X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12,
                                    X86_R13, X86_R14, X86_RAX, X86_RCX, X86_RDX };
    size_t usable = has_fixed_gpr(specimen) ? 7 : ARRAY_SIZE(gprs);
    return gprs[serial % (is_sharing ? 4 : usable)];
}

// Neighbouring sources differ, or the instruction might become an idiom.
static uint8_t constant_number(enum specimen_kind kind, unsigned operand)
{
    if (kind == SPECIMEN_GPR)
        return operand % 2 ? BENCH_LARGE : BENCH_SMALL;
    return kind == SPECIMEN_VECTOR ? (uint8_t)(1 + operand % 2) : BENCH_MASK;
}

static unsigned memory_offset(const struct specimen *specimen, unsigned serial)
{
    const ZydisDecodedOperand *memory = &specimen->insn.operands[specimen->memory];
    unsigned offset = serial * MAX(memory->size / 8U, 4);
    unsigned skew = specimen->is_unaligned ? 8 : 0;
    if (x86_operand_is_written(memory))
        return BENCH_FORM_STORES + offset % BENCH_AREA_BYTES + skew;
    return BENCH_FORM_LOADS + offset % SHORT_DISPLACEMENTS + skew;
}

struct placement specimen_place(const struct specimen *specimen, unsigned serial, bool is_sharing)
{
    struct placement placement = { 0 };
    for (unsigned i = 0; i < specimen->count; i++) {
        const struct specimen_operand *operand = &specimen->operands[i];
        if (operand->is_fixed)
            placement.numbers[i] = operand->number;
        else if (operand->is_written)
            placement.numbers[i] =
                output_number(specimen, operand->kind, serial + 2 * i, is_sharing);
        else if (specimen->is_idiom && operand->kind == specimen->operands[0].kind)
            placement.numbers[i] = placement.numbers[0];
        else
            placement.numbers[i] = constant_number(operand->kind, i);
    }
    if (specimen->memory >= 0)
        placement.offset = memory_offset(specimen, serial);
    return placement;
}

static bool is_used_up(const struct specimen *specimen, enum specimen_kind kind, unsigned number)
{
    bool is_read = false, is_written = false;
    for (unsigned i = 0; i < specimen->count; i++) {
        const struct specimen_operand *operand = &specimen->operands[i];
        if (operand->kind == kind && operand->is_fixed && operand->number == number) {
            is_read |= operand->is_read;
            is_written |= operand->is_written;
        }
    }
    return is_read && is_written;
}

unsigned specimen_emit_renewal(const struct specimen *specimen, struct assembly *code)
{
    bool dividend = is_used_up(specimen, SPECIMEN_GPR, X86_RAX);
    bool upper_half = is_used_up(specimen, SPECIMEN_GPR, X86_RDX);
    bool flags = is_used_up(specimen, SPECIMEN_FLAGS, 0);
    bool vector_mask = is_used_up(specimen, SPECIMEN_VECTOR, GATHER_MASK);
    bool mask = is_used_up(specimen, SPECIMEN_MASK, BENCH_MASK);
    if (dividend)
        ASM(code, MOV, ASM_REG(RAX), asm_gpr(BENCH_LARGE, 8));
    if (upper_half)
        ASM(code, XOR, ASM_REG(EDX), ASM_REG(EDX));
    if (flags)
        ASM(code, XOR, asm_gpr(BENCH_ZERO, 4), asm_gpr(BENCH_ZERO, 4));
    if (vector_mask) {
        ZydisEncoderOperand ones = asm_vector(GATHER_MASK, specimen->data.vector_bytes);
        ASM(code, VPCMPEQD, ones, ones, ones);
    }
    if (mask)
        ASM(code, KXNORW, ASM_REG(K1), ASM_REG(K0), ASM_REG(K0));
    return (unsigned)dividend + upper_half + flags + vector_mask + mask;
}

static ZydisRegister renumbered(ZydisRegister reg, uint8_t number)
{
    if (register_kind(reg) == SPECIMEN_GPR)
        return asm_gpr(number, ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg) / 8)
            .reg.value;
    return ZydisRegisterEncode(ZydisRegisterGetClass(reg), number);
}

static void place_sum(struct ZydisEncoderOperandMem_ *sum, uint8_t number)
{
    ZydisRegister chosen = asm_gpr(number, 8).reg.value;
    if (sum->base)
        sum->base = chosen;
    if (sum->index)
        sum->index = chosen;
    sum->size = 8;
}

static void place_access(const struct specimen *specimen, struct ZydisEncoderOperandMem_ *access,
                         unsigned offset)
{
    access->base = asm_gpr(BENCH_BASE, 8).reg.value;
    access->displacement = offset;
    if (is_gather(specimen))
        access->index = renumbered(access->index, GATHER_INDEX);
    else if (access->index)
        access->index = asm_gpr(BENCH_ZERO, 8).reg.value;
}

void specimen_emit(const struct specimen *specimen, const struct placement *placement,
                   struct assembly *code)
{
    if (specimen->insn.flow != X86_FLOW_NEXT) {
        bench_emit_branch(code);
        return;
    }
    if (specimen->insn.info.mnemonic == ZYDIS_MNEMONIC_NOP) {
        static const uint8_t long_nop[] = { 0x0f, 0x1f, 0x40, 0 };
        asm_bytes(code, long_nop, sizeof long_nop);
        return;
    }
    ZydisEncoderRequest request = specimen->request;
    for (unsigned i = 0; i < request.operand_count; i++) {
        ZydisEncoderOperand *operand = &request.operands[i];
        if (specimen->operands[i].kind == SPECIMEN_NONE)
            continue;
        if (specimen->operands[i].kind == SPECIMEN_MEMORY)
            place_access(specimen, &operand->mem, placement->offset);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            place_sum(&operand->mem, placement->numbers[i]);
        else
            operand->reg.value = renumbered(operand->reg.value, placement->numbers[i]);
    }
    code->failed |= !asm_try(code, &request);
}
