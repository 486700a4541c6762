// Assembles code that is to run at an address in another process, with labels and with branches of
// the shortest form, so that a copy of a loop is as long as the original. A zeroed assembly is
// empty and ready to use. An instruction that cannot be encoded sets `failed` for good.
//
// Two kinds of memory operand mean something of their own here. With RIP as the base, the
// displacement is the absolute address. With GS as the base, it is an offset in that segment.
#pragma once

#include "base/strbuf.h"
#include "base/vec.h"
#include "machine/jit.h"
#include "x86/decode.h"

// In place of one of x86's sixteen conditions.
#define ASM_ALWAYS 16
#define ASM_BELOW 2

struct asm_piece {
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    uint8_t length;
    uint8_t condition;
    uint8_t patch_at; // where the 32-bit distance to `target` goes; 0 for none
    bool is_branch;   // to `label`
    uint32_t label;
    uint64_t target;
    size_t offset;
};

struct assembly {
    VEC(struct asm_piece) pieces;
    struct u32_vec labels; // the piece that each stands before
    bool failed;
};

void assembly_deinit(struct assembly *code);

uint32_t asm_new_label(struct assembly *code);
void asm_bind(struct assembly *code, uint32_t label);

// An instruction that does not jump, unchanged but for its distance to the data that it names.
void asm_copy(struct assembly *code, const struct x86_insn *insn, const uint8_t *bytes);

// The request that would encode `insn` again.
ZydisEncoderRequest asm_request_of(const struct x86_insn *insn);

// Returns false, and adds nothing, if there is no such instruction.
bool asm_try(struct assembly *code, const ZydisEncoderRequest *request);

ZydisEncoderRequest asm_request(ZydisMnemonic mnemonic, const ZydisEncoderOperand *operands,
                                size_t count);
void asm_emit(struct assembly *code, ZydisEncoderRequest request);

// Operands are in Intel's order.
#define ASM_REQUEST(mnemonic, ...)                                       \
    ({                                                                   \
        const ZydisEncoderOperand operands_[] = { { 0 }, __VA_ARGS__ };  \
        asm_request(mnemonic, operands_ + 1, ARRAY_SIZE(operands_) - 1); \
    })
#define ASM(code, name, ...) asm_emit(code, ASM_REQUEST(ZYDIS_MNEMONIC_##name, __VA_ARGS__))

void asm_branch(struct assembly *code, unsigned condition, uint32_t label);
void asm_jump_out(struct assembly *code, uint64_t target);

// Settles every branch's length, and gives the size of the whole. Nothing may be added afterwards.
size_t assembly_lay_out(struct assembly *code);

// Once it is laid out.
size_t assembly_offset(const struct assembly *code, uint32_t label);

// Writes the code as it must be to run at `address`. False if something is out of its reach.
bool assembly_write(const struct assembly *code, uint64_t address, uint8_t *bytes);

// The part of a general register that is `bytes` wide, from its low end.
ZydisRegister asm_general_part(ZydisRegister reg, unsigned bytes);
