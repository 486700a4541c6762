// Writes the few kinds of instruction that instrumentation is made of. x86/assembly.h would serve,
// but Zydis searches its tables for each one, which costs more than all the rest of translation.
//
// Places are offsets in the code cache. The caller sees to it that there is room.
#pragma once

#include "x86/regs.h"

#define NO_REGISTER X86_GPR_COUNT
#define JUMP_SIZE 5
#define SHORT_JUMP_SIZE 2

#define OPCODE_JRCXZ 0xe3
#define OPCODE_SHORT_JUMP 0xeb

#define PREFIX_FS 0x64
#define PREFIX_GS 0x65
#define PREFIX_ADDRESS_SIZE 0x67

struct emitter {
    uint8_t *base; // of the code cache, in payoff's own mapping
    uint32_t at;
};

struct memory_form {
    enum x86_gpr base;  // or NO_REGISTER
    enum x86_gpr index; // likewise
    uint8_t scale;
    uint8_t segment; // a prefix, or 0
    bool is_32_bit;
    int32_t displacement;
};

// Opcodes that take a register and a memory operand.
enum memory_opcode {
    OPCODE_COMPARE = 0x3b,
    OPCODE_LOAD_SIGNED = 0x63, // of 32 bits
    OPCODE_STORE = 0x89,
    OPCODE_LOAD = 0x8b,
    OPCODE_LEA = 0x8d,
    OPCODE_LOAD_BYTE = 0x0fb6, // widened with zeros
};

// The low four bits of a conditional jump's opcode.
enum condition {
    CONDITION_EQUAL = 0x4,
    CONDITION_NOT_EQUAL = 0x5,
    CONDITION_NOT_LESS = 0xd,
};

static inline struct memory_form at_register(enum x86_gpr base, int32_t displacement)
{
    return (struct memory_form){ base, NO_REGISTER, .displacement = displacement };
}

static inline struct memory_form at_sum(enum x86_gpr base, enum x86_gpr index)
{
    return (struct memory_form){ base, index, .scale = 1 };
}

static inline struct memory_form at_gs(int32_t displacement)
{
    return (struct memory_form){ NO_REGISTER, NO_REGISTER, .segment = PREFIX_GS,
                                 .displacement = displacement };
}

static inline bool fits_int32(uint64_t value)
{
    return (int64_t)value == (int32_t)value;
}

void emit_bytes(struct emitter *emitter, const void *bytes, size_t size);
#define EMIT(emitter, ...) \
    emit_bytes(emitter, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

// Aligns to 8 bytes, and gives the place of the copy.
uint32_t emit_data(struct emitter *emitter, const void *bytes, size_t size);

// Only the ModRM byte and what follows it, for a caller that writes its own prefixes and opcode.
void emit_operands(struct emitter *emitter, unsigned reg, struct memory_form memory);

// 64 bits wide, and 32 bits wide.
void emit_wide(struct emitter *emitter, enum memory_opcode opcode, enum x86_gpr reg,
               struct memory_form memory);
void emit_narrow(struct emitter *emitter, enum memory_opcode opcode, enum x86_gpr reg,
                 struct memory_form memory);

// Of these only emit_increment() changes the flags.
void emit_move(struct emitter *emitter, enum x86_gpr to, enum x86_gpr from);
void emit_swap_scratch_and_rcx(struct emitter *emitter);
void emit_constant(struct emitter *emitter, enum x86_gpr to, uint64_t value);
void emit_cache_address(struct emitter *emitter, enum x86_gpr to, uint32_t place);
void emit_store_wide_constant(struct emitter *emitter, struct memory_form memory, int32_t value);
void emit_store_narrow_constant(struct emitter *emitter, struct memory_form memory, uint32_t value);
void emit_increment(struct emitter *emitter, struct memory_form memory);
void emit_push_constant(struct emitter *emitter, int32_t value);

// Each of these ends in a 32-bit distance, whose place it gives.
uint32_t emit_jump(struct emitter *emitter, uint32_t target);
uint32_t emit_branch(struct emitter *emitter, enum condition condition, uint32_t target);
uint32_t emit_call(struct emitter *emitter, uint32_t target);

void emit_jump_through(struct emitter *emitter, struct memory_form memory);

// Pads, if need be, so that the `size` bytes that come after `skipped` more can later be replaced
// while other threads run them.
void emit_patchable(struct emitter *emitter, uint32_t skipped, uint32_t size);

// Aims the distance at `place` elsewhere, in one store.
void emit_retarget(uint8_t *base, uint32_t place, uint32_t target);

// Replaces an instruction of at least JUMP_SIZE bytes, whose first two are patchable, with a jump.
void emit_redirect(uint8_t *base, uint32_t place, uint32_t target);
