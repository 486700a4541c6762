// Small functions in assembly, for the tests of src/x86. They are read and never run.
#pragma once

#include "unit.h"
#include "x86/loops.h"

// Where a snippet seems to be loaded.
#define SNIPPET_BASE 0x400000

// A function's code, then data and other functions for it to refer to.
struct snippet {
    const uint8_t *start;
    const uint8_t *code_end;
    const uint8_t *end;
};

// Assembles Intel syntax with numbered labels from 2 up. ABSOLUTE gives such a label's address.
#define SNIPPET_WITH(code, rest)                                             \
    ({                                                                       \
        struct snippet made_;                                                \
        __asm__(".pushsection .rodata; .p2align 6; .intel_syntax noprefix;"  \
                "97:" code "; 98:" rest "; 99: .att_syntax; .popsection;"    \
                "lea 97b(%%rip), %0; lea 98b(%%rip), %1; lea 99b(%%rip), %2" \
                : "=r"(made_.start), "=r"(made_.code_end), "=r"(made_.end)); \
        made_;                                                               \
    })
#define ABSOLUTE(label) "(" #label "-97b+0x400000)"
#define SNIPPET(code) SNIPPET_WITH(code, "")

struct function {
    struct snippet snippet;
    struct x86_cfg *cfg;
    struct x86_loops *loops;
};

// A program that holds just the snippet. It knows a function that begins with hlt not to return.
struct x86_program snippet_program(struct snippet *snippet);

struct function *function_create(struct snippet snippet);
void function_destroy(struct function *function);
DEFINE_AUTO_PTR(struct function, function_destroy)

#define AUTO_FUNCTION AUTO_PTR(function_destroy) struct function

// The snippet's first instruction.
struct x86_insn decode_snippet(struct snippet snippet);
