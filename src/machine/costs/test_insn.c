#include "machine/costs/test_insn.h"

#include "x86/operands.h"

// Just above 1, and with a full mantissa: chains stay finite, and dividers take no short cut.
#define NEAR_ONE_AS_DOUBLE UINT64_C(0x3ff000010c6f7a0b)
#define NEAR_ONE_AS_FLOATS UINT64_C(0x3f8000473f800047)
#define SHORT_DISPLACEMENTS 128
#define GATHER_MASK 2
#define GATHER_INDEX 0

static enum test_insn_kind register_kind(ZydisRegister reg)
{
    ZydisRegisterClass class = ZydisRegisterGetClass(reg);
    if (x86_reg_bit(reg) & X86_ALL_GPRS)
        return TEST_INSN_GPR;
    if (class == ZYDIS_REGCLASS_MASK)
        return TEST_INSN_MASK;
    if (class == ZYDIS_REGCLASS_FLAGS)
        return TEST_INSN_FLAGS;
    return x86_reg_bit(reg) ? TEST_INSN_VECTOR : TEST_INSN_NONE;
}

static bool is_gather(const struct test_insn *test_insn)
{
    return test_insn->memory >= 0 &&
           test_insn->insn.operands[test_insn->memory].mem.type == ZYDIS_MEMOP_TYPE_VSIB;
}

// The short encodings on the accumulator have longer ones on any register.
static bool can_choose(const ZydisDecodedOperand *operand)
{
    return operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT ||
           (operand->visibility == ZYDIS_OPERAND_VISIBILITY_IMPLICIT &&
            x86_gpr_of(operand->reg.value) == X86_RAX);
}

static bool describe_register(const struct test_insn *test_insn, const ZydisDecodedOperand *operand,
                              struct test_insn_operand *described)
{
    ZydisRegister reg = operand->reg.value;
    if (reg == ZYDIS_REGISTER_MXCSR)
        return !described->is_written;
    if (operand->encoding == ZYDIS_OPERAND_ENCODING_MASK && reg == ZYDIS_REGISTER_K0)
        return true;
    described->kind = register_kind(reg);
    described->is_fixed = !can_choose(operand);
    described->is_read |= operand->actions & ZYDIS_OPERAND_ACTION_CONDWRITE;
    if (described->kind == TEST_INSN_FLAGS)
        described->is_read =
            test_insn->insn.info.cpu_flags && test_insn->insn.info.cpu_flags->tested;
    if (described->kind == TEST_INSN_GPR) {
        described->number = (uint8_t)x86_gpr_of(reg);
        return !described->is_fixed || described->number <= X86_RDX;
    }
    if (is_gather(test_insn) && described->is_written && operand != test_insn->insn.operands) {
        described->is_fixed = true;
        described->number = described->kind == TEST_INSN_MASK ? BENCH_MASK : GATHER_MASK;
    }
    return described->kind != TEST_INSN_NONE;
}

static bool describe_operand(struct test_insn *test_insn, unsigned i)
{
    const ZydisDecodedOperand *operand = &test_insn->insn.operands[i];
    struct test_insn_operand *described = &test_insn->operands[i];
    described->is_read = x86_operand_is_read(operand);
    described->is_written = x86_operand_is_written(operand);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return describe_register(test_insn, operand, described);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if ((int)i == test_insn->memory) {
        described->kind = TEST_INSN_MEMORY;
    } else if (operand->mem.base != ZYDIS_REGISTER_RIP) {
        described->kind = TEST_INSN_GPR;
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

static struct bench_data data_for(const struct test_insn *test_insn)
{
    struct bench_data data = BENCH_PLAIN_DATA;
    const ZydisDecodedOperand *source = NULL;
    for (unsigned i = 0; i < test_insn->insn.info.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &test_insn->insn.operands[i];
        enum test_insn_kind kind = test_insn->operands[i].kind;
        if (kind == TEST_INSN_VECTOR) {
            unsigned bits = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
            data.vector_bytes = MAX(data.vector_bytes, bits / 8);
        }
        if (kind == TEST_INSN_VECTOR || kind == TEST_INSN_MEMORY)
            source = operand;
    }
    if (source && test_insn->uses_vectors)
        data.pattern = source->element_size == 64 ? NEAR_ONE_AS_DOUBLE : NEAR_ONE_AS_FLOATS;
    else if (source && source->size < 64) // no part of it may be zero, lest it be a divisor
        data.pattern *= source->size == 32 ? UINT64_C(0x100000001) : UINT64_C(0x1000100010001);
    return data;
}

static bool describe_operands(struct test_insn *test_insn)
{
    for (unsigned i = 0; i < test_insn->count; i++) {
        const struct test_insn_operand *operand = &test_insn->operands[i];
        if (!describe_operand(test_insn, i))
            return false;
        test_insn->uses_gprs |= operand->kind == TEST_INSN_GPR || operand->kind == TEST_INSN_FLAGS;
        test_insn->uses_vectors |=
            operand->kind == TEST_INSN_VECTOR || operand->kind == TEST_INSN_MASK;
        if (test_insn->result < 0 && operand->is_written)
            test_insn->result = (int)i;
    }
    test_insn->data = data_for(test_insn);
    return true;
}

bool test_insn_init(struct test_insn *test_insn, const struct insn_form *form)
{
    *test_insn = (struct test_insn){
        .result = -1, .memory = -1, .is_unaligned = form->is_unaligned, .data = BENCH_PLAIN_DATA
    };
    struct x86_insn *insn = &test_insn->insn;
    if (!x86_decode(form->example, form->length, 0, insn))
        return false;
    if (insn->flow == X86_FLOW_BRANCH || insn->flow == X86_FLOW_JUMP)
        return test_insn->uses_gprs = true;
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_NOP)
        return true;
    if (is_antisocial(insn) || insn->info.operand_count > COST_OPERAND_LIMIT)
        return false;

    const ZydisDecodedOperand *memory = x86_memory_operand(insn);
    test_insn->memory = memory ? (int)(memory - insn->operands) : -1;
    test_insn->count = insn->info.operand_count;
    test_insn->is_idiom = insn_is_idiom(insn);
    if (!describe_operands(test_insn) ||
        !ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
            &insn->info, insn->operands, insn->info.operand_count_visible, &test_insn->request)))
        return false;
    test_insn->request.prefixes &= ZYDIS_ATTRIB_HAS_LOCK;
    test_insn->request.address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_NONE;
    return true;
}

static bool has_fixed_gpr(const struct test_insn *test_insn)
{
    for (unsigned i = 0; i < test_insn->count; i++) {
        if (test_insn->operands[i].kind == TEST_INSN_GPR && test_insn->operands[i].is_fixed)
            return true;
    }
    return false;
}

// Outputs rotate through enough registers to hide the latency of those that are inputs too.
static uint8_t output_number(const struct test_insn *test_insn, enum test_insn_kind kind,
                             unsigned serial, bool is_sharing)
{
    if (kind == TEST_INSN_VECTOR)
        return (uint8_t)(3 + serial % (is_sharing ? 7 : 13));
    if (kind == TEST_INSN_MASK)
        return (uint8_t)(2 + serial % 6);
    static const uint8_t gprs[] = { X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12,
                                    X86_R13, X86_R14, X86_RAX, X86_RCX, X86_RDX };
    size_t usable = has_fixed_gpr(test_insn) ? 7 : ARRAY_SIZE(gprs);
    return gprs[serial % (is_sharing ? 4 : usable)];
}

// Neighbouring sources differ, or the instruction might become an idiom.
static uint8_t constant_number(enum test_insn_kind kind, unsigned operand)
{
    if (kind == TEST_INSN_GPR)
        return operand % 2 ? BENCH_LARGE : BENCH_SMALL;
    return kind == TEST_INSN_VECTOR ? (uint8_t)(1 + operand % 2) : BENCH_MASK;
}

static unsigned memory_offset(const struct test_insn *test_insn, unsigned serial)
{
    const ZydisDecodedOperand *memory = &test_insn->insn.operands[test_insn->memory];
    unsigned offset = serial * MAX(memory->size / 8U, 4);
    unsigned skew = test_insn->is_unaligned ? 8 : 0;
    if (x86_operand_is_written(memory))
        return BENCH_FORM_STORES + offset % BENCH_AREA_BYTES + skew;
    return BENCH_FORM_LOADS + offset % SHORT_DISPLACEMENTS + skew;
}

struct placement test_insn_place(const struct test_insn *test_insn, unsigned serial,
                                 bool is_sharing)
{
    struct placement placement = { 0 };
    for (unsigned i = 0; i < test_insn->count; i++) {
        const struct test_insn_operand *operand = &test_insn->operands[i];
        if (operand->is_fixed)
            placement.numbers[i] = operand->number;
        else if (operand->is_written)
            placement.numbers[i] =
                output_number(test_insn, operand->kind, serial + 2 * i, is_sharing);
        else if (test_insn->is_idiom && operand->kind == test_insn->operands[0].kind)
            placement.numbers[i] = placement.numbers[0];
        else
            placement.numbers[i] = constant_number(operand->kind, i);
    }
    if (test_insn->memory >= 0)
        placement.offset = memory_offset(test_insn, serial);
    return placement;
}

static bool is_used_up(const struct test_insn *test_insn, enum test_insn_kind kind, unsigned number)
{
    bool is_read = false, is_written = false;
    for (unsigned i = 0; i < test_insn->count; i++) {
        const struct test_insn_operand *operand = &test_insn->operands[i];
        if (operand->kind == kind && operand->is_fixed && operand->number == number) {
            is_read |= operand->is_read;
            is_written |= operand->is_written;
        }
    }
    return is_read && is_written;
}

unsigned test_insn_emit_renewal(const struct test_insn *test_insn, struct assembly *code)
{
    bool dividend = is_used_up(test_insn, TEST_INSN_GPR, X86_RAX);
    bool upper_half = is_used_up(test_insn, TEST_INSN_GPR, X86_RDX);
    bool flags = is_used_up(test_insn, TEST_INSN_FLAGS, 0);
    bool vector_mask = is_used_up(test_insn, TEST_INSN_VECTOR, GATHER_MASK);
    bool mask = is_used_up(test_insn, TEST_INSN_MASK, BENCH_MASK);
    if (dividend)
        ASM(code, MOV, ASM_REG(RAX), asm_gpr(BENCH_LARGE, 8));
    if (upper_half)
        ASM(code, XOR, ASM_REG(EDX), ASM_REG(EDX));
    if (flags)
        ASM(code, XOR, asm_gpr(BENCH_ZERO, 4), asm_gpr(BENCH_ZERO, 4));
    if (vector_mask) {
        ZydisEncoderOperand ones = asm_vector(GATHER_MASK, test_insn->data.vector_bytes);
        ASM(code, VPCMPEQD, ones, ones, ones);
    }
    if (mask)
        ASM(code, KXNORW, ASM_REG(K1), ASM_REG(K0), ASM_REG(K0));
    return (unsigned)dividend + upper_half + flags + vector_mask + mask;
}

static ZydisRegister renumbered(ZydisRegister reg, uint8_t number)
{
    if (register_kind(reg) == TEST_INSN_GPR)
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

static void place_access(const struct test_insn *test_insn, struct ZydisEncoderOperandMem_ *access,
                         unsigned offset)
{
    access->base = asm_gpr(BENCH_BASE, 8).reg.value;
    access->displacement = offset;
    if (is_gather(test_insn))
        access->index = renumbered(access->index, GATHER_INDEX);
    else if (access->index)
        access->index = asm_gpr(BENCH_ZERO, 8).reg.value;
}

void test_insn_emit(const struct test_insn *test_insn, const struct placement *placement,
                    struct assembly *code)
{
    if (test_insn->insn.flow != X86_FLOW_NEXT) {
        bench_emit_branch(code);
        return;
    }
    if (test_insn->insn.info.mnemonic == ZYDIS_MNEMONIC_NOP) {
        static const uint8_t long_nop[] = { 0x0f, 0x1f, 0x40, 0 };
        asm_bytes(code, long_nop, sizeof long_nop);
        return;
    }
    ZydisEncoderRequest request = test_insn->request;
    for (unsigned i = 0; i < request.operand_count; i++) {
        ZydisEncoderOperand *operand = &request.operands[i];
        if (test_insn->operands[i].kind == TEST_INSN_NONE)
            continue;
        if (test_insn->operands[i].kind == TEST_INSN_MEMORY)
            place_access(test_insn, &operand->mem, placement->offset);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            place_sum(&operand->mem, placement->numbers[i]);
        else
            operand->reg.value = renumbered(operand->reg.value, placement->numbers[i]);
    }
    code->failed |= !asm_try(code, &request);
}
