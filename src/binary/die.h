// Questions about one entry of DWARF's tree. Attributes are sought in the entry's abstract origin
// and its declaration too, which LTO and dwz put in other units or files.
#pragma once

#include <elfutils/libdw.h>

#include "binary/debuginfo.h"
#include "binary/ranges.h"

// No compiler nests entries this deep; a damaged file may.
#define DIE_DEPTH_LIMIT 500

// Declares `child` as each child of `parent` in turn.
#define die_foreach_child(child, parent)                                               \
    for (Dwarf_Die child, *more_ = dwarf_child(parent, &child) ? NULL : &child; more_; \
         more_ = dwarf_siblingof(&child, &child) ? NULL : &child)

const char *die_string(Dwarf_Die *die, unsigned attribute); // or NULL
bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *value);

// The entry's type. False if it has none, which stands for void.
bool die_type(Dwarf_Die *die, Dwarf_Die *type);

// What a function gives back.
enum source_result die_result(Dwarf_Die *function);

// Appends the entry's ranges that start within `code`, and so were not discarded by the linker.
// Returns whether there were any.
bool die_ranges(Dwarf_Die *die, struct address_range code, size_t owner,
                struct owned_range_vec *ranges);

// The entry that first declared the same thing.
Dwarf_Die die_origin(Dwarf_Die *die);

enum source_language die_language(Dwarf_Die *die);

// A function's name with its scopes, spelt as demangle() would; or NULL. The caller frees it.
char *die_function_name(Dwarf_Die *die);

bool die_is_async_body(Dwarf_Die *function);
