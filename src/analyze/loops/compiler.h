// The compiler behind a function, from its DWARF producer.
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
