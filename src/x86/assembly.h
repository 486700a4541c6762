// Assembles code to run here or at an address in another process, with labels and with branches of
// the shortest form, so that a copy of a loop is as long as the original. A zeroed assembly is
// empty and ready to use. An instruction that cannot be encoded sets `failed` for good.
//
//     AUTO(assembly_deinit) struct assembly code = { 0 };
//     uint32_t top = asm_label_here(&code);
//     ASM(&code, DEC, ASM_REG(RDI));
//     asm_branch(&code, ASM_NOT_ZERO, top);
//     ASM(&code, RET);
//     TRY(assembly_load(&code)); // and call code.entry
//
// Two kinds of memory operand mean something of their own here. With RIP as the base, the
// displacement is the absolute address. With GS as the base, it is an offset in that segment.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "x86/decode.h"

// In place of one of x86's sixteen conditions.
#define ASM_ALWAYS 16
#define ASM_BELOW 2
#define ASM_NOT_ZERO 5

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
    size_t size;
    bool failed;
    void *entry; // the first byte, on a page boundary, once loaded
};

void assembly_deinit(struct assembly *code);

uint32_t asm_new_label(struct assembly *code);
void asm_bind(struct assembly *code, uint32_t label);
uint32_t asm_label_here(struct assembly *code); // both at once

ZydisEncoderOperand asm_reg(ZydisRegister reg);
ZydisEncoderOperand asm_imm(int64_t value);
ZydisEncoderOperand asm_mem(ZydisRegister base, int64_t offset, unsigned bytes);
#define ASM_REG(name) asm_reg(ZYDIS_REGISTER_##name)

// The low `bytes` of a general register, by enum x86_gpr; the xmm, ymm or zmm that holds `bytes`.
ZydisEncoderOperand asm_gpr(unsigned number, unsigned bytes);
ZydisEncoderOperand asm_vector(unsigned number, unsigned bytes);

void asm_bytes(struct assembly *code, const uint8_t *bytes, size_t size);

// The offset of the next instruction, and long nops up to a multiple of `boundary`. Neither allows
// for an earlier asm_branch() that turns out to be long: use asm_long_branch() with them.
size_t asm_here(const struct assembly *code);
void asm_align(struct assembly *code, size_t boundary);

// An instruction that does not jump, unchanged but for its distance to the data that it names.
void asm_copy(struct assembly *code, const struct x86_insn *insn, const uint8_t *bytes);

// The request that would encode `insn` again.
ZydisEncoderRequest asm_request_of(const struct x86_insn *insn);

// Returns false, and adds nothing, if there is no such instruction.
bool asm_try(struct assembly *code, const ZydisEncoderRequest *request);

ZydisEncoderRequest asm_request(ZydisMnemonic mnemonic, const ZydisEncoderOperand *operands,
                                size_t count);
void asm_emit(struct assembly *code, ZydisEncoderRequest request);

// Operands are in Intel's order. ASM() supplies the mask that an instruction in EVEX needs.
#define ASM_REQUEST(mnemonic, ...)                                       \
    ({                                                                   \
        const ZydisEncoderOperand operands_[] = { { 0 }, __VA_ARGS__ };  \
        asm_request(mnemonic, operands_ + 1, ARRAY_SIZE(operands_) - 1); \
    })
#define ASM_EMIT(code, mnemonic, ...) asm_emit(code, ASM_REQUEST(mnemonic, __VA_ARGS__))
#define ASM(code, name, ...) ASM_EMIT(code, ZYDIS_MNEMONIC_##name, __VA_ARGS__)

void asm_branch(struct assembly *code, unsigned condition, uint32_t label);
void asm_long_branch(struct assembly *code, unsigned condition, uint32_t label);
void asm_jump_out(struct assembly *code, uint64_t target);
void asm_branch_out(struct assembly *code, unsigned condition, uint64_t target);

// Settles every branch's length, and gives the size of the whole. Nothing may be added afterwards.
size_t assembly_lay_out(struct assembly *code);

// Once it is laid out.
size_t assembly_offset(const struct assembly *code, uint32_t label);

// Writes the code as it must be to run at `address`. False if something is out of its reach.
bool assembly_write(const struct assembly *code, uint64_t address, uint8_t *bytes);

// Lays it out and makes it runnable in this process, at `entry`.
MUST_CHECK struct error *assembly_load(struct assembly *code);
