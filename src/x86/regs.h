// The general registers of a thread at one moment.
#pragma once

#include "base/macros.h"

// In the order of their encoding, which is neither DWARF's nor the kernel's.
enum x86_gpr {
    X86_RAX,
    X86_RCX,
    X86_RDX,
    X86_RBX,
    X86_RSP,
    X86_RBP,
    X86_RSI,
    X86_RDI,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_GPR_COUNT,
};

struct x86_regs {
    uint64_t gpr[X86_GPR_COUNT];
    uint64_t ip;
    uint64_t flags;
};
