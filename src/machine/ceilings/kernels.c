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
    struct jit *jit;
    unsigned width;
    unsigned element;
    bool has_avx;
    bool has_fma;
};

static struct emitter emitter_for(struct jit *jit, struct ceiling_key key, unsigned extensions)
{
    return (struct emitter){
        .jit = jit,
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
    JIT_EMIT(emitter->jit, mnemonic_of(emitter, MOVE), jit_vector(reg, emitter->width),
             jit_mem(base, offset, emitter->width));
}

static void store(const struct emitter *emitter, unsigned reg, ZydisRegister base, int64_t offset)
{
    JIT_EMIT(emitter->jit, mnemonic_of(emitter, MOVE), jit_mem(base, offset, emitter->width),
             jit_vector(reg, emitter->width));
}

// `reg` += `other`, *= `other`, or += `other` * CONSTANT.
static void compute(const struct emitter *emitter, enum operation operation, unsigned reg,
                    unsigned other)
{
    ZydisMnemonic mnemonic = mnemonic_of(emitter, operation);
    ZydisEncoderOperand target = jit_vector(reg, emitter->width);
    ZydisEncoderOperand source = jit_vector(other, emitter->width);
    if (operation == FUSED)
        JIT_EMIT(emitter->jit, mnemonic, target, source, jit_vector(CONSTANT, emitter->width));
    else if (emitter->has_avx)
        JIT_EMIT(emitter->jit, mnemonic, target, target, source);
    else
        JIT_EMIT(emitter->jit, mnemonic, target, source);
}

static void repeat_and_return(const struct emitter *emitter, size_t top)
{
    JIT(emitter->jit, DEC, JIT_REG(RDI));
    jit_branch(emitter->jit, ZYDIS_MNEMONIC_JNZ, top);
    if (emitter->has_avx)
        JIT(emitter->jit, VZEROUPPER);
    JIT(emitter->jit, RET);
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
        JIT_EMIT(emitter->jit, mnemonic_of(emitter, FUSED), jit_vector(0, emitter->width),
                 jit_vector(CONSTANT, emitter->width),
                 jit_mem(ZYDIS_REGISTER_RAX, at + 2 * apart, emitter->width));
    } else if (key.kernel == KERNEL_TRIAD) {
        load(emitter, 1, ZYDIS_REGISTER_RAX, at + 2 * apart);
        compute(emitter, MULTIPLY, 1, CONSTANT);
        compute(emitter, ADD, 0, 1);
    }
    store(emitter, key.kernel == KERNEL_STORE ? CONSTANT : 0, ZYDIS_REGISTER_RAX, at);
}

double kernel_emit_stream(struct jit *jit, struct ceiling_key key, uint64_t working_set,
                          unsigned extensions)
{
    struct emitter emitter = emitter_for(jit, key, extensions);
    unsigned arrays = count_arrays(key);
    int64_t step = UNROLL * key.vector_bytes;
    int64_t length = MAX((int64_t)(working_set / arrays) / step, 1) * step;
    int64_t apart = roundup(length + key.misalignment, (int64_t)PAGE_BYTES) + SKEW;

    JIT(jit, MOV, JIT_REG(RSI), jit_mem(ZYDIS_REGISTER_RSI, 0, 8));
    JIT(jit, LEA, JIT_REG(RDX), jit_mem(ZYDIS_REGISTER_RSI, length, 8));
    load(&emitter, CONSTANT, ZYDIS_REGISTER_RSI, 0);
    size_t sweep = jit_here(jit);
    JIT(jit, MOV, JIT_REG(RAX), JIT_REG(RSI));
    size_t top = jit_align(jit, 64);
    for (int64_t at = 0; at < step; at += key.vector_bytes)
        emit_step(&emitter, key, at + key.misalignment, apart);
    JIT(jit, ADD, JIT_REG(RAX), jit_imm(step));
    JIT(jit, CMP, JIT_REG(RAX), JIT_REG(RDX));
    jit_branch(jit, ZYDIS_MNEMONIC_JB, top);
    repeat_and_return(&emitter, sweep);
    return (double)length * arrays;
}

double kernel_emit_flops(struct jit *jit, struct ceiling_key key, unsigned extensions)
{
    struct emitter emitter = emitter_for(jit, key, extensions);
    for (unsigned reg = 0; reg <= CONSTANT; reg++)
        load(&emitter, reg, ZYDIS_REGISTER_RSI, 0);
    size_t top = jit_align(jit, 64);
    for (unsigned i = 0; i < 4 * ACCUMULATORS; i++) {
        enum operation unfused = i % 2 ? ADD : MULTIPLY;
        compute(&emitter, key.kernel == KERNEL_FMA ? FUSED : unfused, i % ACCUMULATORS, CONSTANT);
    }
    repeat_and_return(&emitter, top);
    unsigned lanes = key.vector_bytes / key.element_bytes;
    return 4 * ACCUMULATORS * lanes * (key.kernel == KERNEL_FMA ? 2 : 1);
}
