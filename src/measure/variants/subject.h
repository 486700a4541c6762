// The loop under experiment: its instructions, where each leads, and what each reads and writes.
//
// Any loops within it are simply part of its body. A thread that comes in by a side entrance runs
// the program's own code until it reaches the header.
//
// Calls, system calls and computed jumps are never copied. A copy of the loop leaves by them for
// the program's own code, which comes back through the header.
#pragma once

#include "base/error.h"
#include "x86/loops.h"
#include "x86/operands.h"
#include "x86/traits.h"

// Places that an x86_reg_set has no bit for. The x87 stack counts as one register.
#define SET_X87 ((x86_reg_set)1 << 61)
#define SET_CARRY ((x86_reg_set)1 << 62)
#define SET_OTHER_FLAGS ((x86_reg_set)1 << 63)
#define SET_FLAGS (SET_CARRY | SET_OTHER_FLAGS)
#define SET_VECTORS ((x86_reg_set)0xffffffff << 16)

// The jump that takes the place of the header's first bytes.
#define HOOK_SIZE 5

struct subject_insn {
    struct x86_insn insn; // at its live address
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    struct x86_traits traits;
    uint32_t next;  // the instruction that it falls through to; X86_NONE if none of the loop's
    uint32_t taken; // likewise, where it branches to
    x86_reg_set inputs;
    x86_reg_set address_inputs; // those of them that make its address
    x86_reg_set outputs;
    const ZydisDecodedOperand *memory; // NULL if it touches none
    bool leaves;                       // a copy cannot hold it
    bool is_pinned;                    // it must run as it is: a push, a string instruction
    bool stays;                        // its address is known to be the same in every iteration
};

struct subject {
    VEC(struct subject_insn) insns; // by address
    uint32_t header;
    uint64_t bias;         // a live address less the same address in the file
    x86_reg_set written;   // by any of the instructions
    x86_reg_set spare;     // general and vector registers that none of them names
    x86_reg_set carried;   // those that take data, and no address or count, round the loop
    ZydisRegister counter; // grows by `step` in each iteration, and steers the loop; or none
    int64_t step;
};

// An error says, in words that follow "because", why the loop cannot be copied.
MUST_CHECK struct error *subject_init(struct subject *subject, const struct x86_loops *loops,
                                      uint32_t loop, uint64_t bias);
void subject_deinit(struct subject *subject);

static inline uint32_t subject_index(const struct subject *subject, const struct subject_insn *insn)
{
    return (uint32_t)(insn - subject->insns.items);
}

static inline uint64_t subject_insn_end(const struct subject_insn *insn)
{
    return insn->insn.address + insn->insn.info.length;
}

static inline uint64_t subject_address(const struct subject *subject)
{
    return subject->insns.items[subject->header].insn.address;
}

// Whether it loads or stores at one address that it spells out, and that may move.
bool subject_insn_moves(const struct subject_insn *insn);

// Those, and the ones that stay in a place which is not on the stack.
bool subject_insn_is_logged(const struct subject_insn *insn);

// Takes the lowest general register out of `set`, or gives ZYDIS_REGISTER_NONE.
ZydisRegister take_general_register(x86_reg_set *set);
