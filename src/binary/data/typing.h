// What each memory access of a function leads into: a type, a place in it, and a variable's name.
//
// DWARF says which registers and stack slots hold pointers at some addresses. Optimised code mostly
// works on copies that it does not describe, so they are followed through moves, arithmetic, loads
// and spills, along every path of the function's graph.
#pragma once

#include "binary/data/content.h"
#include "binary/data/locals.h"
#include "x86/cfg.h"

struct typed_access {
    struct address_range range; // of the instruction
    struct content target;      // a pointer; its type is NULL in a global of unknown type

    // If one of the operand's registers has a known place in the type, a sample tells the rest.
    enum x86_gpr anchor; // X86_GPR_COUNT if none has
    int64_t anchor_offset;
};

VEC_TYPE(typed_access_vec, struct typed_access);

// Appends those of which something is known, by address.
void typing_analyze(const struct x86_cfg *cfg, const struct locals *locals, struct types *types,
                    struct globals *globals, struct typed_access_vec *accesses);
