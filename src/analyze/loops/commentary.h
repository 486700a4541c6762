// What there is to say about one loop beside its figures: its instructions in words, and the
// compiler's own remarks.
#pragma once

#include "analyze/loops/compiler.h"
#include "analyze/loops/study.h"

struct listed_insn {
    const struct model_insn *insn;
    const char *text;
    uint32_t line; // in the loop's own file, through any inlined calls; 0 if it is not from there
    double share;  // of the loop's time; NAN if that is unknown or none
    const struct form_cost *cost;  // NULL if unknown
    const struct model_link *link; // NULL unless it is on the critical chain
};

struct commentary {
    struct compiler compiler;
    const char *flags; // NULL if the compiler recorded none
    struct u32_vec remarks;
    VEC(struct listed_insn) insns;
    struct arena arena;
};

// Lists the instructions of one path, if the loop has it.
void commentary_init(struct commentary *commentary, const struct loop_study *study,
                     const struct studied_loop *loop, size_t path, enum x86_syntax syntax);
void commentary_deinit(struct commentary *commentary);
