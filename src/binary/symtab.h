// The symbols of an ELF file that stand for code, as they are in .symtab and .dynsym.
#pragma once

#include "base/vec.h"
#include "binary/image.h"

struct code_symbol {
    const char *name; // lives as long as the image
    const char *file; // the source file that a local symbol is listed under, or NULL
    uint64_t address;
    uint64_t size;        // 0 if it was not given
    uint64_t section_end; // of the section that holds it
    uint8_t binding;      // STB_*
    bool is_label;        // it has no type: assembly code, and perhaps not the start of a function
    bool is_dynamic;
};

VEC_TYPE(code_symbol_vec, struct code_symbol);

// Appends them. `image` may be a debug file.
void symtab_read(const struct image *image, struct code_symbol_vec *symbols);

// If `name` is that of a function's cold part, the length of the function's own name; or else 0.
size_t symtab_cold_owner_length(const char *name);
