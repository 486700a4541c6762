// The changes to a build that remedies ask for, in each compiler's words.
#pragma once

#include "analyze/advice/hot_code.h"

// These combine with `|`.
enum build_flag {
    FLAG_OPTIMIZE = 1 << 0,
    FLAG_VECTORIZE = 1 << 1,
    FLAG_NATIVE = 1 << 2,
    FLAG_WIDE = 1 << 3, // 512 bits where the compiler prefers 256
    FLAG_CONTRACT = 1 << 4,
    FLAG_NO_ERRNO = 1 << 5,
    FLAG_NO_TRAPS = 1 << 6,
    FLAG_FAST_MATH = 1 << 7,
    FLAG_SIMD_PRAGMA = 1 << 8,
    FLAG_LTO = 1 << 9,
};

// Those of `wanted` that this compiler has, and that neither its recorded flags nor the function's
// instructions show to be in force.
unsigned flags_lacking(const struct facts *facts, uint32_t function, unsigned wanted);

// The flags that gcc spells so, with spaces between them.
unsigned flags_named(const char *words);

// Sentences that ask for them and say what they cost, or "" for none.
const char *flags_advice(const struct facts *facts, uint32_t function, unsigned flags);
