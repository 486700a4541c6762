// Which instruction a timer sample is charged to.
//
// An interrupt is taken once the oldest stalled instruction retires, so a sample's address is that
// of the instruction after the culprit. These step back to it where that can be done with some
// confidence, and otherwise stay on the sampled instruction.
//
// `address` is the sampled address in the graph's address space. `regs` may be NULL; its `ip` is
// the same place in the live process. Neither function allocates.
#pragma once

#include "x86/loops.h"

struct x86_stall {
    uint64_t address;      // of the culprit, in the graph's address space
    uint64_t data_address; // in the live process
    bool has_data_address;
};

// For a sample taken in user code. A compare and the branch that it fuses with count as the
// compare. Stays at a function's entry, after a call, on a `rep` instruction that has work left,
// at an address that begins no instruction of the graph, and at a branch target if neither the
// flags nor a loop's back edge tell which way control came.
struct x86_stall x86_find_stall(const struct x86_loops *loops, uint64_t address,
                                const struct x86_regs *regs);

// For a sample taken in the kernel, given the user address that it will return to: the system call
// just before it or, failing that, the instruction at it, which faulted.
struct x86_stall x86_find_kernel_entry(const struct x86_cfg *cfg, uint64_t address,
                                       const struct x86_regs *regs);
