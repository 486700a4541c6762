// The instructions that stand in a variant for those of the loop. None of them changes a flag or a
// register that the original leaves alone, but for the registers that the plan borrows.
#pragma once

#include "measure/variants/plan.h"
#include "x86/assembly.h"

// For an instruction that does not jump.
void rewrite_insn(struct assembly *code, const struct plan *plan, const struct subject_insn *insn);

// What goes at the header: cursors advance, and registers are cleared.
void rewrite_header(struct assembly *code, const struct plan *plan);

// Puts in `reg` the address that the instruction is about to access.
void rewrite_as_lea(struct assembly *code, const struct subject_insn *insn, ZydisRegister reg);
