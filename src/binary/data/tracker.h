// Follows typed pointers through one instruction, for binary/data/typing.h.
#pragma once

#include "binary/data/content.h"
#include "binary/data/locals.h"
#include "x86/decode.h"

#define TRACKED_SLOTS 24

struct stack_slot {
    int64_t place; // from the base of CONTENT_FRAME
    struct content content;
};

struct machine_state {
    struct content gpr[X86_GPR_COUNT];
    size_t slot_count;
    struct stack_slot slots[TRACKED_SLOTS];
};

struct tracker {
    struct types *types;
    struct globals *globals;
    const struct locals *locals;
    struct machine_state state;
};

// A state in which nothing is known.
void state_init(struct machine_state *state);

// Makes `into` true of `other` as well, and returns whether that changed it.
bool state_join(struct machine_state *into, const struct machine_state *other);

// Call it on entering a block: in a loop, the same root would stand for another value.
void state_forget_roots(struct machine_state *state);

// Takes in what DWARF says of a register.
void tracker_declare(struct tracker *tracker, const struct local *local);

// Where a memory operand leads. If that is into a variable, it is a pointer to the variable's type.
struct content tracker_target(struct tracker *tracker, const struct x86_insn *insn,
                              const ZydisDecodedOperand *memory);

void tracker_step(struct tracker *tracker, const struct x86_insn *insn);
