// Evaluates the DWARF expressions found in unwind rules: PLTs, signal frames, realigned stacks.
#pragma once

#include <elfutils/libdw.h>

#include "binary/cfi.h"

// The instruction pointer, numbered after the general registers in DWARF and here alike.
#define CFI_IP X86_GPR_COUNT

struct cfi_inputs {
    const struct cfi_frame *frame;
    const struct cfi_memory *memory;
    uint64_t cfa; // the stack pointer before the call that made this frame
};

// An enum x86_gpr or CFI_IP. `number` must be at most CFI_IP.
uint8_t cfi_register_from_dwarf(uint64_t number);

// Gives CFI_STEPPED if there is a value.
enum cfi_result cfi_evaluate(const Dwarf_Op *ops, size_t count, const struct cfi_inputs *inputs,
                             uint64_t *value);
