// How values change from one iteration of a loop to the next. Every answer errs towards false,
// which means "not shown", never "shown not to be".
//
// Values are followed through registers and through fixed slots: memory at a constant address, or
// at a constant distance from a register that the loop leaves alone.
#pragma once

#include "x86/loops.h"
#include "x86/operands.h"

// Decodes the loop, which takes about 1 KiB an instruction. `loops` must outlive the result.
struct x86_dataflow *x86_dataflow_create(const struct x86_loops *loops, uint32_t loop);
void x86_dataflow_destroy(struct x86_dataflow *flow);
DEFINE_AUTO_PTR(struct x86_dataflow, x86_dataflow_destroy)

// Below, `insn` is the place in the graph of one of the loop's instructions.

// Whether `operand`, one of that instruction's, reads the same value in every iteration. Stores
// through other pointers are taken not to overlap it: that they might is often the very reason why
// the compiler left the load in the loop.
bool x86_is_invariant(const struct x86_dataflow *flow, uint32_t insn,
                      const ZydisDecodedOperand *operand);

// The bytes by which the address of the instruction's memory operand moves in each iteration,
// if that is a constant. It is 0 for an address that stays.
bool x86_find_stride(const struct x86_dataflow *flow, uint32_t insn, int64_t *stride);

// Whether these registers come into `inner`, a loop directly within this one, with values that owe
// nothing to its earlier instances.
bool x86_starts_afresh(const struct x86_dataflow *flow, uint32_t inner, x86_reg_set registers);

// Whether the numbers that each instance of `inner` works with come from the next element of an
// array, and from no earlier instance.
bool x86_takes_next_element(const struct x86_dataflow *flow, uint32_t inner);
