// The functions of an image: their bounds and the names that their authors gave them.
//
// They come from the symbol tables of the image and its debug file, from its PLT, and where those
// are silent from its unwind tables. Functions and their strings live as long as the symbols, and
// the same function is always the same pointer. Not thread-safe.
#pragma once

#include "binary/debuginfo.h"

struct symbols;

enum function_kind {
    FUNCTION_NAMED,
    FUNCTION_STUB,    // "name@plt"
    FUNCTION_UNNAMED, // "module+0xstart"
};

struct function {
    const char *name;         // demangled, with no parameters; clones of a function share its name
    const char *linkage_name; // as in the symbol table; NULL unless FUNCTION_NAMED
    enum function_kind kind;
    struct address_range body; // begins at the entry point
    struct address_range cold; // the part that the compiler moved away; empty if there is none
};

// Borrows the debuginfo.
struct symbols *symbols_create(struct debuginfo *debuginfo);
void symbols_destroy(struct symbols *symbols);
DEFINE_AUTO_PTR(struct symbols, symbols_destroy)

// The function whose body or cold part holds `address`, or NULL.
const struct function *symbols_find(struct symbols *symbols, uint64_t address);

// Gives each function in turn by address, then NULL. Start with *position at 0.
const struct function *symbols_next(struct symbols *symbols, size_t *position);

// Likewise, but only those with this name or linkage name.
const struct function *symbols_next_named(struct symbols *symbols, const char *name,
                                          size_t *position);

// The name of the function that the loader puts in the GOT slot at `address`, or NULL.
const char *symbols_slot_name(struct symbols *symbols, uint64_t address);

// The names of the other functions that share this one's code, one on each line; or NULL.
const char *symbols_aliases(struct symbols *symbols, const struct function *function);

// The source file that the symbol table gives for a static function; or NULL.
const char *symbols_unit(const struct symbols *symbols, const struct function *function);
