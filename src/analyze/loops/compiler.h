// The compiler behind a function, from its DWARF producer, and remedies in that compiler's terms.
#pragma once

#include "base/strbuf.h"
#include "run/run.h"

enum compiler_family {
    COMPILER_UNKNOWN,
    COMPILER_GCC,
    COMPILER_CLANG, // and what is built on it: flang, AMD's AOCC and Intel's icx
    COMPILER_RUSTC,
};

struct compiler {
    enum compiler_family family;
    bool is_fortran;
    char name[80];     // with its version; empty if unknown
    const char *flags; // within the producer; NULL if it records none
};

// `producer` may be NULL.
struct compiler compiler_of(const char *producer);
struct compiler compiler_of_function(const struct run *run, uint32_t function);

// Whether a recorded flag matches the shell pattern.
bool compiler_has_flag(const struct compiler *compiler, const char *pattern);

// The last -O flag's letter or digit: '0' if flags are recorded with none; 0 if none are recorded.
char compiler_optimization(const struct compiler *compiler);

// Whether it vectorises the loops that it can, whatever their counts.
bool compiler_vectorizes(const struct compiler *compiler);

// Appends the flags that bear on speed, without the hundred that -march=native stands for.
void compiler_list_flags(const struct compiler *compiler, struct strbuf *listed);

enum compiler_hint {
    HINT_OPTIMIZE,
    HINT_VECTORIZE,
    HINT_NATIVE,
    HINT_WIDE_VECTORS, // 512 bits where the compiler prefers 256
    HINT_REORDER,      // a floating-point reduction
    HINT_NO_ALIAS,
    HINT_RECIPROCAL,
    HINT_FMA,
    HINT_UNROLL,
    HINT_NO_ERRNO, // sqrt without the call that sets it
    HINT_NO_X87,
    HINT_ONE_PRECISION,
    HINT_REMARKS, // have the compiler say why
    HINT_COUNT,
};

// What to do, as a clause with no capital and no full stop, such as "build with -O3". Static.
const char *compiler_hint(const struct compiler *compiler, enum compiler_hint hint);
