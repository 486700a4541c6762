#include "machine/ceilings/kernels.h"

#include "base/granules.h"

#define UNROLL 8

// Moves each array on by five lines, so that they fall in different cache sets, and so that a load
// never follows a store to the same offset in a page.
#define SKEW 320

// Enough to hide a latency of 6 on two units. The next register holds the other operand.
#define ACCUMULATORS 14
#define CONSTANT ACCUMULATORS

enum operation {
    MOVE,
    ADD,
    MULTIPLY,
    FUSED
};

#define FOUR_FORMS(name)                                                                 \
    {                                                                                    \
        ZYDIS_MNEMONIC_##name##SS, ZYDIS_MNEMONIC_##name##SD, ZYDIS_MNEMONIC_##name##PS, \
            ZYDIS_MNEMONIC_##name##PD                                                    \
    }

// By whether there is AVX, by operation, and by scalar or packed and single or double.
static const ZydisMnemonic mnemonics[2][4][4] = {
    {
        { ZYDIS_MNEMONIC_MOVSS, ZYDIS_MNEMONIC_MOVSD, ZYDIS_MNEMONIC_MOVUPS,
          ZYDIS_MNEMONIC_MOVUPD },
        FOUR_FORMS(ADD),
        FOUR_FORMS(MUL),
    },
    {
        { ZYDIS_MNEMONIC_VMOVSS, ZYDIS_MNEMONIC_VMOVSD, ZYDIS_MNEMONIC_VMOVUPS,
          ZYDIS_MNEMONIC_VMOVUPD },
        FOUR_FORMS(VADD),
        FOUR_FORMS(VMUL),
        FOUR_FORMS(VFMADD231),
    },
};

struct emitter {
    struct assembly *code;
    unsigned width;
    unsigned element;
    bool has_avx;
    bool has_fma;
};

static struct emitter emitter_for(struct assembly *code, struct ceiling_key key,
                                  unsigned extensions)
{
    return (struct emitter){
        .code = code,
        .width = key.vector_bytes,
        .element = key.element_bytes ?: sizeof(double),
        .has_avx = extensions & EXTENSION_AVX,
        .has_fma = extensions & EXTENSION_FMA,
    };
}

static ZydisMnemonic mnemonic_of(const struct emitter *emitter, enum operation operation)
{
    bool is_packed = emitter->width > emitter->element;
    return mnemonics[emitter->has_avx][operation][2 * is_packed + (emitter->element == 8)];
}

static void load(const struct emitter *emitter, unsigned reg, ZydisRegister base, int64_t offset)
{
    ASM_EMIT(emitter->code, mnemonic_of(emitter, MOVE), asm_vector(reg, emitter->width),
             asm_mem(base, offset, emitter->width));
}

static void store(const struct emitter *emitter, unsigned reg, ZydisRegister base, int64_t offset)
{
    ASM_EMIT(emitter->code, mnemonic_of(emitter, MOVE), asm_mem(base, offset, emitter->width),
             asm_vector(reg, emitter->width));
}

// `reg` += `other`, *= `other`, or += `other` * CONSTANT.
static void compute(const struct emitter *emitter, enum operation operation, unsigned reg,
                    unsigned other)
{
    ZydisMnemonic mnemonic = mnemonic_of(emitter, operation);
    ZydisEncoderOperand target = asm_vector(reg, emitter->width);
    ZydisEncoderOperand source = asm_vector(other, emitter->width);
    if (operation == FUSED)
        ASM_EMIT(emitter->code, mnemonic, target, source, asm_vector(CONSTANT, emitter->width));
    else if (emitter->has_avx)
        ASM_EMIT(emitter->code, mnemonic, target, target, source);
    else
        ASM_EMIT(emitter->code, mnemonic, target, source);
}

static void repeat_and_return(const struct emitter *emitter, uint32_t top)
{
    ASM(emitter->code, DEC, ASM_REG(RDI));
    asm_long_branch(emitter->code, ASM_NOT_ZERO, top);
    if (emitter->has_avx)
        ASM(emitter->code, VZEROUPPER);
    ASM(emitter->code, RET);
}

static unsigned count_arrays(struct ceiling_key key)
{
    if (key.kernel == KERNEL_TRIAD)
        return 3;
    return key.kernel == KERNEL_COPY ? 2 : MAX(key.streams, 1);
}

// One vector of each array. Any that is stored to is the first, at `at`; the rest are `apart`.
static void emit_step(const struct emitter *emitter, struct ceiling_key key, int64_t at,
                      int64_t apart)
{
    if (key.kernel == KERNEL_LOAD) {
        for (unsigned array = 0; array < count_arrays(key); array++)
            load(emitter, 0, ZYDIS_REGISTER_RAX, at + array * apart);
        return;
    }
    if (key.kernel != KERNEL_STORE)
        load(emitter, 0, ZYDIS_REGISTER_RAX, at + apart);
    if (key.kernel == KERNEL_TRIAD && emitter->has_fma) {
        ASM_EMIT(emitter->code, mnemonic_of(emitter, FUSED), asm_vector(0, emitter->width),
                 asm_vector(CONSTANT, emitter->width),
                 asm_mem(ZYDIS_REGISTER_RAX, at + 2 * apart, emitter->width));
    } else if (key.kernel == KERNEL_TRIAD) {
        load(emitter, 1, ZYDIS_REGISTER_RAX, at + 2 * apart);
        compute(emitter, MULTIPLY, 1, CONSTANT);
        compute(emitter, ADD, 0, 1);
    }
    store(emitter, key.kernel == KERNEL_STORE ? CONSTANT : 0, ZYDIS_REGISTER_RAX, at);
}

double kernel_emit_stream(struct assembly *code, struct ceiling_key key, uint64_t working_set,
                          unsigned extensions)
{
    struct emitter emitter = emitter_for(code, key, extensions);
    unsigned arrays = count_arrays(key);
    int64_t step = UNROLL * key.vector_bytes;
    int64_t length = MAX((int64_t)(working_set / arrays) / step, 1) * step;
    int64_t apart = roundup(length + key.misalignment, (int64_t)PAGE_BYTES) + SKEW;

    ASM(code, MOV, ASM_REG(RSI), asm_mem(ZYDIS_REGISTER_RSI, 0, 8));
    ASM(code, LEA, ASM_REG(RDX), asm_mem(ZYDIS_REGISTER_RSI, length, 8));
    load(&emitter, CONSTANT, ZYDIS_REGISTER_RSI, 0);
    uint32_t sweep = asm_label_here(code);
    ASM(code, MOV, ASM_REG(RAX), ASM_REG(RSI));
    asm_align(code, 64);
    uint32_t top = asm_label_here(code);
    for (int64_t at = 0; at < step; at += key.vector_bytes)
        emit_step(&emitter, key, at + key.misalignment, apart);
    ASM(code, ADD, ASM_REG(RAX), asm_imm(step));
    ASM(code, CMP, ASM_REG(RAX), ASM_REG(RDX));
    asm_long_branch(code, ASM_BELOW, top);
    repeat_and_return(&emitter, sweep);
    return (double)length * arrays;
}

double kernel_emit_flops(struct assembly *code, struct ceiling_key key, unsigned extensions)
{
    struct emitter emitter = emitter_for(code, key, extensions);
    for (unsigned reg = 0; reg <= CONSTANT; reg++)
        load(&emitter, reg, ZYDIS_REGISTER_RSI, 0);
    asm_align(code, 64);
    uint32_t top = asm_label_here(code);
    for (unsigned i = 0; i < 4 * ACCUMULATORS; i++) {
        enum operation unfused = i % 2 ? ADD : MULTIPLY;
        compute(&emitter, key.kernel == KERNEL_FMA ? FUSED : unfused, i % ACCUMULATORS, CONSTANT);
    }
    repeat_and_return(&emitter, top);
    unsigned lanes = key.vector_bytes / key.element_bytes;
    return 4 * ACCUMULATORS * lanes * (key.kernel == KERNEL_FMA ? 2 : 1);
}
