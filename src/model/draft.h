// A path while it is being worked out, and the steps that do so, in their order.
// Private to this folder.
#pragma once

#include "model/loop.h"
#include "x86/operands.h"

// How many iterations are traced. A store is found by loads up to one fewer later.
#define DRAFT_ROUNDS 8

// A value that the loop cannot know, standing as a random number, plus a constant.
struct traced_value {
    uint64_t unknown;
    uint64_t constant;
};

struct draft_insn {
    struct x86_insn insn;
    const ZydisDecodedOperand *memory; // NULL for none, and for a call
    uint16_t data_inputs;              // a bit for each operand that the result needs
    struct traced_value addresses[DRAFT_ROUNDS];
};

struct draft {
    struct model_path *path;
    struct draft_insn *insns; // as many as the path's
};

// Sets each instruction's addresses, and the role of those that are loop control.
void draft_trace_values(struct draft *draft);
void draft_find_streams(struct draft *draft);
void draft_link_inputs(struct draft *draft);
void draft_find_carried_roles(struct draft *draft);
void draft_count_mix(struct draft *draft);

static inline unsigned model_access_bytes(const struct model_insn *insn)
{
    return MAX(insn->traits.load_bytes, insn->traits.store_bytes);
}

// Whether it has data and does more than copy a register or mask its bits, which compilers do to
// scalars with packed instructions too.
bool model_insn_shows_width(const struct model_insn *insn);

uint32_t model_common_factor(uint32_t a, uint32_t b);
