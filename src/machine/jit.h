// Assembles machine code and makes it runnable. A zeroed assembler is empty and ready to use.
// An instruction that cannot be encoded sets `failed` for good, so one check at the end is enough.
//
//     AUTO(jit_deinit) struct jit jit = { 0 };
//     size_t top = jit_align(&jit, 64);
//     JIT(&jit, IMUL, JIT_REG(RAX), JIT_REG(RAX));
//     JIT(&jit, DEC, JIT_REG(RDI));
//     jit_branch(&jit, ZYDIS_MNEMONIC_JNZ, top);
//     JIT(&jit, RET);
//     TRY(jit_finish(&jit));
//     stopwatch_measure(jit.entry, NULL, NULL);
#pragma once

#include <Zydis/Zydis.h>

#include "base/error.h"
#include "base/strbuf.h"

struct jit {
    struct strbuf bytes;
    bool failed;
    void *entry; // the first byte, on a page boundary, once finished
};

void jit_deinit(struct jit *jit);

ZydisEncoderOperand jit_reg(ZydisRegister reg);
ZydisEncoderOperand jit_imm(int64_t value);
ZydisEncoderOperand jit_mem(ZydisRegister base, int64_t offset, unsigned size);
#define JIT_REG(name) jit_reg(ZYDIS_REGISTER_##name)

// The xmm, ymm or zmm register of that number which holds `bytes`.
ZydisEncoderOperand jit_vector(unsigned number, unsigned bytes);

// Operands are in Intel's order. The mask that an instruction on zmm registers needs is supplied.
void jit_emit(struct jit *jit, ZydisMnemonic mnemonic, const ZydisEncoderOperand *operands,
              size_t count);
#define JIT_EMIT(jit, mnemonic, ...)                                       \
    do {                                                                   \
        const ZydisEncoderOperand operands_[] = { { 0 }, __VA_ARGS__ };    \
        jit_emit(jit, mnemonic, operands_ + 1, ARRAY_SIZE(operands_) - 1); \
    } while (0)
#define JIT(jit, name, ...) JIT_EMIT(jit, ZYDIS_MNEMONIC_##name, __VA_ARGS__)

void jit_encode(struct jit *jit, const ZydisEncoderRequest *request);
void jit_append(struct jit *jit, const void *bytes, size_t size);

// Where the next instruction goes, as an offset from the start.
size_t jit_here(const struct jit *jit);

// Pads with long nops to a multiple of `boundary`, and gives that offset.
size_t jit_align(struct jit *jit, size_t boundary);

// A jump or a conditional branch to an offset, in its 32-bit form.
void jit_branch(struct jit *jit, ZydisMnemonic mnemonic, size_t target);

// Sets `entry`. Nothing may be added afterwards.
MUST_CHECK struct error *jit_finish(struct jit *jit);
