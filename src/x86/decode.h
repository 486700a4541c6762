// One x86-64 instruction: decoding it, where it sends control, and its text. Thread-safe.
#pragma once

#include <Zydis/Zydis.h>

#include "base/strbuf.h"
#include "x86/regs.h"

// What an instruction does to the flow of control.
enum x86_flow {
    X86_FLOW_NEXT,   // goes on to the next instruction
    X86_FLOW_BRANCH, // goes to its target, or on to the next instruction
    X86_FLOW_JUMP,
    X86_FLOW_INDIRECT_JUMP,
    X86_FLOW_CALL,
    X86_FLOW_INDIRECT_CALL,
    X86_FLOW_RETURN,
    X86_FLOW_TRAP, // ud2, hlt or int3
};

struct x86_insn {
    uint64_t address;
    uint64_t target; // of a branch, a direct jump or a direct call; else 0
    enum x86_flow flow;
    ZydisDecodedInstruction info;
    // The first info.operand_count are set: the visible ones in Intel's order, then the hidden.
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// Decodes the instruction that `bytes` begin with, or returns false if there is none.
bool x86_decode(const uint8_t *bytes, size_t size, uint64_t address, struct x86_insn *insn);

enum x86_flow x86_flow_of(const ZydisDecodedInstruction *info);

static inline bool x86_flow_is_call(enum x86_flow flow)
{
    return flow == X86_FLOW_CALL || flow == X86_FLOW_INDIRECT_CALL;
}

// Declares `operand` as a pointer to each operand of an instruction in turn, hidden ones too.
#define x86_foreach_operand(operand, insn)                      \
    for (const ZydisDecodedOperand *operand = (insn)->operands; \
         operand < (insn)->operands + (insn)->info.operand_count; operand++)

enum x86_syntax {
    X86_SYNTAX_ATT,
    X86_SYNTAX_INTEL,
};

struct x86_print_options {
    enum x86_syntax syntax;
    // May be NULL. Appends a name for a branch target or a RIP-relative address and returns true,
    // or returns false to have it shown as an absolute number.
    bool (*name_address)(void *context, uint64_t address, struct strbuf *name);
    void *context;
};

// Appends the instruction's text.
void x86_print(const struct x86_insn *insn, const struct x86_print_options *options,
               struct strbuf *text);
