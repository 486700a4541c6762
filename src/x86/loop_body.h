// A decoded loop, and which of its instructions wrote the value that another reads.
// Private to this folder.
#pragma once

#include "x86/loops.h"
#include "x86/operands.h"

// A register, or memory at an address that cannot change within the loop.
struct place {
    x86_reg_set reg; // empty for memory
    ZydisRegister segment;
    ZydisRegister base; // none for a RIP-relative or absolute address
    ZydisRegister index;
    uint8_t scale;
    uint16_t size;
    int64_t offset;
};

struct body_insn {
    uint32_t index; // in the graph
    bool is_valid;  // else it did not decode, and may write anything
    x86_reg_set writes;
    const ZydisDecodedOperand *store; // or NULL
    struct x86_insn insn;
};

struct loop_body {
    const struct x86_loops *loops;
    const struct x86_loop *loop;
    VEC(struct body_insn) insns; // in the graph's order
    x86_reg_set writes;
    // The lowest offsets from rsp and rbp whose address the function takes: a callee can reach
    // those.
    int64_t exposed_from_rsp;
    int64_t exposed_from_rbp;
};

struct x86_dataflow {
    struct loop_body body;
};

// The point just before instruction `end` of the graph, or at the end of the block.
struct point {
    uint32_t block;
    uint32_t end;
};

// Where the value in a place can come from, within one iteration.
struct sources {
    VEC(const struct body_insn *) writers;
    bool reaches_header; // on some path it is as the iteration found it
};

void loop_body_init(struct loop_body *body, const struct x86_loops *loops, uint32_t loop);
void loop_body_deinit(struct loop_body *body);

// NULL if that instruction of the graph is not in the loop, or does not decode.
const struct body_insn *loop_body_find(const struct loop_body *body, uint32_t index);

struct point point_before(const struct loop_body *body, const struct body_insn *insn);
struct point point_after_block(const struct loop_body *body, uint32_t block);

// False for an operand that is no place, such as memory at an address that may change.
bool place_of(const struct loop_body *body, const struct body_insn *insn,
              const ZydisDecodedOperand *operand, struct place *place);
bool places_equal(const struct place *a, const struct place *b);

// The caller frees the writers.
struct sources find_sources(const struct loop_body *body, const struct place *place,
                            struct point point);
