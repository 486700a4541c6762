// The global, static and thread-local variables of an image: their bounds from the symbol tables,
// and their types from DWARF, which is read only as far as is needed. Not thread-safe.
#pragma once

#include "binary/data/types.h"

struct globals;

struct global {
    struct address_range range;   // for a thread-local one, within the image's block of them
    const char *name;             // as in the source
    const struct data_type *type; // NULL if unknown
    bool is_thread_local;

    const char *symbol;
    bool is_described;
};

// Borrows both. Without `types`, DWARF is not read.
struct globals *globals_create(struct debuginfo *debuginfo, struct types *types);
void globals_destroy(struct globals *globals);

// The variable that holds `address`, or NULL. `code` is an address of code that uses it, whose
// unit is searched first.
const struct global *globals_find(struct globals *globals, uint64_t address, uint64_t code);

// The same for an address in the image's block of thread-local variables.
const struct global *globals_find_thread_local(struct globals *globals, uint64_t address,
                                               uint64_t code);

// The address in that block for a distance from the thread pointer. Only an executable has one.
uint64_t globals_thread_address(const struct globals *globals, int64_t distance);

// The addresses that loading the image takes up.
struct address_range image_extent(const struct image *image);
