// What a decoded instruction reads and writes.
#pragma once

#include "x86/decode.h"

// The first operand through which data is read, written or prefetched, or NULL, as for lea and
// nop. It may be a hidden one, such as the top of the stack for push.
const ZydisDecodedOperand *x86_memory_operand(const struct x86_insn *insn);

// The address that a RIP-relative or absolute memory operand names. False for any other operand.
bool x86_fixed_address(const struct x86_insn *insn, const ZydisDecodedOperand *operand,
                       uint64_t *address);

// The general register that `reg` is all or part of, or X86_GPR_COUNT.
enum x86_gpr x86_gpr_of(ZydisRegister reg);

// A set of general, vector and mask registers, in which a part of a register stands for the whole.
// A general register's bit is its enum x86_gpr.
typedef uint64_t x86_reg_set;

#define X86_ALL_GPRS ((x86_reg_set)0xffff)

// The set of just `reg`. It is empty for a register of any other kind.
x86_reg_set x86_reg_bit(ZydisRegister reg);

// The registers that the instruction may change. A call changes all that the System V ABI lets the
// callee change, and leaves the stack pointer as it was.
x86_reg_set x86_written_registers(const struct x86_insn *insn);

// The registers whose values it uses, as data or in an address. None for `xor eax, eax`.
x86_reg_set x86_read_registers(const struct x86_insn *insn);

// Whether it makes zero by taking a register from itself, or the like.
bool x86_is_zero_idiom(const struct x86_insn *insn);

// Whether it adds a constant to its first operand, be it by add, sub, inc, dec or lea.
bool x86_adds_constant(const struct x86_insn *insn, int64_t *amount);

// Whether it copies its second operand to its first, a general register or memory, perhaps widened.
bool x86_is_integer_copy(const struct x86_insn *insn);

// Whether it changes any of the status flags.
bool x86_writes_flags(const struct x86_insn *insn);

// Whether the operand is memory at a constant distance from rsp or rbp.
bool x86_is_stack_slot(const ZydisDecodedOperand *operand);

// Whether a memory operand is addressed through fs or gs, whose bases no sample holds.
bool x86_is_thread_local(const ZydisDecodedOperand *memory);

// Whether two operands are parts of one register, or memory addresses that are spelt alike.
// RIP-relative ones never are.
bool x86_same_place(const ZydisDecodedOperand *a, const ZydisDecodedOperand *b);

static inline bool x86_operand_is_register(const ZydisDecodedOperand *operand, ZydisRegister reg)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == reg;
}

static inline bool x86_operand_is_read(const ZydisDecodedOperand *operand)
{
    return operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
}

static inline bool x86_operand_is_written(const ZydisDecodedOperand *operand)
{
    return operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

// Where a call or a jump goes or, if it goes through a fixed pointer, where that is.
bool x86_named_target(const struct x86_insn *insn, uint64_t *address);

// Whether a processor may run it as one operation with a conditional branch that follows.
bool x86_can_fuse(const struct x86_insn *insn);
