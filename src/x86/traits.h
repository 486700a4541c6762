// What kind of work an instruction does, in the terms that advice on a loop uses.
#pragma once

#include "x86/decode.h"

enum x86_operation {
    X86_OP_OTHER,
    X86_OP_ADD, // and subtract
    X86_OP_MULTIPLY,
    X86_OP_FMA,
    X86_OP_DIVIDE, // and remainder
    X86_OP_SQRT,
    X86_OP_CONVERT,
    X86_OP_MOVE,
    X86_OP_COMPARE, // and minimum and maximum
    X86_OP_SHUFFLE, // and broadcast, blend, insert and extract
};

struct x86_traits {
    enum x86_operation operation;
    // Moves, shuffles and logic are taken at their word, though compilers use movaps and xorps on
    // scalars and integers too: judge a loop by its arithmetic.
    bool is_float;
    bool is_packed; // works on several elements at once
    bool is_x87;
    bool is_call;
    bool is_gather; // or a scatter
    // Its memory operand is a constant away from rsp or rbp. Code without a frame pointer uses rbp
    // for anything: see x86_has_frame_pointer().
    bool is_stack_slot;
    uint16_t vector_bytes;  // the width worked on; element_bytes unless it is packed
    uint16_t element_bytes; // 0 if it has no data
    uint16_t load_bytes;
    uint16_t store_bytes;
};

struct x86_traits x86_traits_of(const struct x86_insn *insn);

// Whether the operation is an add, multiply, FMA, divide or square root.
bool x86_is_arithmetic(enum x86_operation operation);

// The operand that a division divides by, or NULL for any other instruction.
const ZydisDecodedOperand *x86_divisor(const struct x86_insn *insn);

// Whether the instruction's result depends on the value of this operand.
bool x86_is_data_input(const struct x86_insn *insn, const ZydisDecodedOperand *operand);
