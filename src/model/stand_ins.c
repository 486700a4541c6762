#include "model/stand_ins.h"

#include "x86/assembly.h"

enum shape {
    SHAPE_BINARY,
    SHAPE_UNARY,
    SHAPE_SHIFT,
    SHAPE_LOAD,
    SHAPE_STORE,
    SHAPE_SCALAR,
};

// clang-format off
#define BOTH(name) { ZYDIS_MNEMONIC_##name, ZYDIS_MNEMONIC_V##name }
#define ONLY(name) { ZYDIS_MNEMONIC_##name, ZYDIS_MNEMONIC_##name }

// Mnemonics without AVX and with it. Precision matters only to the divider.
static const struct {
    enum shape shape;
    ZydisMnemonic usual[2];
    ZydisMnemonic for_doubles[2];
} templates[STAND_IN_COUNT] = {
    [STAND_IN_ADD] = { SHAPE_BINARY, .usual = BOTH(ADDPS) },
    [STAND_IN_MULTIPLY] = { SHAPE_BINARY, .usual = BOTH(MULPS) },
    [STAND_IN_FMA] = { SHAPE_BINARY, .usual = ONLY(VFMADD231PS) },
    [STAND_IN_DIVIDE] = { SHAPE_BINARY, BOTH(DIVPS), BOTH(DIVPD) },
    [STAND_IN_ROOT] = { SHAPE_UNARY, BOTH(SQRTPS), BOTH(SQRTPD) },
    [STAND_IN_CONVERT] = { SHAPE_UNARY, .usual = BOTH(CVTDQ2PS) },
    [STAND_IN_COMPARE] = { SHAPE_BINARY, .usual = BOTH(MAXPS) },
    [STAND_IN_SHUFFLE] = { SHAPE_BINARY, .usual = BOTH(UNPCKLPS) },
    [STAND_IN_LOGIC] = { SHAPE_BINARY, .usual = BOTH(ANDPS) },
    [STAND_IN_COPY] = { SHAPE_UNARY, .usual = BOTH(MOVAPS) },
    [STAND_IN_INTEGER_ADD] = { SHAPE_BINARY, .usual = BOTH(PADDD) },
    [STAND_IN_INTEGER_MULTIPLY] = { SHAPE_BINARY, .usual = BOTH(PMULLD) },
    [STAND_IN_INTEGER_SHIFT] = { SHAPE_SHIFT, .usual = BOTH(PSLLD) },
    [STAND_IN_LOAD] = { SHAPE_LOAD, .usual = BOTH(MOVUPS) },
    [STAND_IN_UNALIGNED_LOAD] = { SHAPE_LOAD, .usual = BOTH(MOVUPS) },
    [STAND_IN_STORE] = { SHAPE_STORE, .usual = BOTH(MOVUPS) },
    [STAND_IN_SCALAR_MULTIPLY] = { SHAPE_SCALAR, .usual = ONLY(IMUL) },
    [STAND_IN_SCALAR_ADD] = { SHAPE_SCALAR, .usual = ONLY(ADD) },
};
// clang-format on

static void add_operand(ZydisEncoderRequest *request, ZydisEncoderOperand operand)
{
    request->operands[request->operand_count++] = operand;
}

static void add_vector_operands(ZydisEncoderRequest *request, enum shape shape,
                                struct stand_in stand_in)
{
    unsigned bytes = stand_in.vector_bytes;
    ZydisEncoderOperand memory = asm_mem(ZYDIS_REGISTER_RSI, 0, bytes);
    add_operand(request, shape == SHAPE_STORE ? memory : asm_vector(1, bytes));
    if (bytes == 64)
        add_operand(request, ASM_REG(K0));
    if (stand_in.has_avx && (shape == SHAPE_BINARY || shape == SHAPE_SHIFT))
        add_operand(request, asm_vector(2, bytes));
    if (shape == SHAPE_SHIFT)
        add_operand(request, asm_imm(3));
    else
        add_operand(request, shape == SHAPE_LOAD ? memory : asm_vector(3, bytes));
}

bool stand_in_form(struct stand_in stand_in, struct insn_form *form)
{
    const __typeof__(*templates) *template = &templates[stand_in.kind];
    ZydisEncoderRequest request = { .mnemonic = template->usual[stand_in.has_avx] };
    if (stand_in.is_double && template->for_doubles[0])
        request.mnemonic = template->for_doubles[stand_in.has_avx];
    if (template->shape == SHAPE_SCALAR) {
        add_operand(&request, ASM_REG(RBX));
        add_operand(&request, ASM_REG(RSI));
    } else {
        add_vector_operands(&request, template->shape, stand_in);
    }
    struct x86_insn insn;
    if (!insn_form_encode(&request, &insn, form))
        return false;
    if (stand_in.kind == STAND_IN_UNALIGNED_LOAD)
        insn_form_make_unaligned(form);
    return true;
}
