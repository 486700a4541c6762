// Which function of a DWARF unit, and which calls inlined into it, hold an address.
// A unit's functions are listed on first use, and so are the calls inlined into each.
#pragma once

#include "binary/die.h"

#define NO_SCOPE SIZE_MAX

struct inline_scope {
    Dwarf_Die die;
    size_t parent; // the call that this one lies within, or NO_SCOPE
    bool is_described;
    struct inlined_call call; // for the user of this module to fill in
};

struct function_scope {
    Dwarf_Die die;
    bool has_inlines;
    VEC(struct inline_scope) inlines; // each comes after its parent
    struct owned_range_vec inline_ranges;
};

struct unit_scopes {
    Dwarf_Die unit;
    struct address_range code; // as for die_ranges()
    enum {
        LISTED_NONE,
        LISTED_OUTERMOST,
        LISTED_ALL
    } listed;
    VEC(struct function_scope) functions;
    struct owned_range_vec function_ranges;
};

void unit_scopes_deinit(struct unit_scopes *scopes);

// NULL if there is none. Valid until the next call.
struct function_scope *scopes_find_function(struct unit_scopes *scopes, uint64_t address);

// The position in function->inlines of the innermost call, or NO_SCOPE.
size_t scopes_find_inline(const struct unit_scopes *scopes, struct function_scope *function,
                          uint64_t address);
