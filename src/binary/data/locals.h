// Where a function keeps its variables, and those of the functions inlined into it.
#pragma once

#include "binary/data/types.h"
#include "x86/regs.h"

// A base that is no register: the stack pointer as it was before the function was called.
#define LOCAL_CFA X86_GPR_COUNT

// One variable, or one piece of it, over one range of code.
struct local {
    struct address_range range;
    const char *name; // NULL for `this` and the like
    const struct data_type *type;
    unsigned base; // an enum x86_gpr, or LOCAL_CFA
    int64_t offset;
    bool is_indirect; // what is described is the address of the variable, which has `type`
    bool is_inlined;
};

struct locals {
    VEC(struct local) in_registers; // the value is base + offset
    VEC(struct local) in_memory;    // the value is at base + offset
    bool has_frame_pointer;         // rbp is what DWARF calls the frame's base
};

// Fills a zeroed list for the function that holds `address`.
void locals_read(struct debuginfo *debuginfo, struct types *types, uint64_t address,
                 struct locals *locals);
void locals_deinit(struct locals *locals);

#define FRAME_BASE_UNKNOWN INT64_MIN

// What each base holds, as a live address or relative to any one point.
struct frame_bases {
    int64_t cfa;
    int64_t sp;
    int64_t bp;
};

// The variable whose memory holds `place` while the code is at `address`, or NULL.
const struct local *locals_find(const struct locals *locals, uint64_t address,
                                struct frame_bases bases, int64_t place, int64_t *offset);
