// As much of an instruction as a walk through code needs, several times as fast as decoding it.
// Thread-safe.
#pragma once

#include "x86/decode.h"

struct x86_outline {
    uint64_t address;
    uint64_t target;      // of a branch, a direct jump or a direct call; else 0
    uint64_t rip_operand; // the address of a RIP-relative operand, or 0
    uint64_t absolute;    // the displacement of a memory operand that has no base, or 0
    uint8_t length;
    enum x86_flow flow;
    ZydisMnemonic mnemonic;
};

// Returns false if `bytes` begin with no instruction.
bool x86_skim(const uint8_t *bytes, size_t size, uint64_t address, struct x86_outline *outline);
