// The loops that hold much of a run's time, decoded, for the rules that read instructions.
#pragma once

#include "analyze/advice/hot_spots.h"
#include "x86/dataflow.h"
#include "x86/traits.h"

struct hot_insn {
    uint32_t index; // in the graph
    struct x86_insn insn;
    struct x86_traits traits;
    double time;
};

// A loop apart from the loops within it, or the part of a function that is in no loop.
struct hot_loop {
    struct hot_spot hot_spot; // its place is the loop's statement, or else the hottest line
    const struct stored_code *code;
    uint32_t id;               // in the run; 0 outside loops
    uint32_t index;            // in the code's forest; X86_NONE outside loops
    struct x86_dataflow *flow; // NULL outside loops
    VEC(struct hot_insn) insns;
};

// Returns whether it made a finding, which then explains the loop's time.
typedef bool hot_loop_rule(struct evidence *evidence, const struct hot_loop *loop, void *context);

// Calls `rule` for each hot loop that no finding explains yet.
void hot_loops_visit(struct evidence *evidence, hot_loop_rule *rule, void *context);
