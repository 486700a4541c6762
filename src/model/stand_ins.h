// The instructions that what-ifs put in place of a loop's own: one typical form for each kind of
// work. Private to this folder.
#pragma once

#include "machine/costs/form.h"

enum stand_in_kind {
    STAND_IN_NOTHING,
    STAND_IN_ADD,
    STAND_IN_MULTIPLY,
    STAND_IN_FMA,
    STAND_IN_DIVIDE,
    STAND_IN_ROOT,
    STAND_IN_CONVERT,
    STAND_IN_COMPARE,
    STAND_IN_SHUFFLE,
    STAND_IN_LOGIC,
    STAND_IN_COPY,
    STAND_IN_INTEGER_ADD,
    STAND_IN_INTEGER_MULTIPLY,
    STAND_IN_INTEGER_SHIFT,
    STAND_IN_LOAD,
    STAND_IN_UNALIGNED_LOAD,
    STAND_IN_STORE,
    STAND_IN_SCALAR_MULTIPLY, // these two are on general registers
    STAND_IN_SCALAR_ADD,
    STAND_IN_COUNT,
};

struct stand_in {
    enum stand_in_kind kind;
    unsigned vector_bytes; // 16, 32 or 64
    bool is_double;
    bool has_avx;
};

// False if there is no such instruction.
bool stand_in_form(struct stand_in stand_in, struct insn_form *form);
