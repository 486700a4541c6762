// The table that Go's runtime reads, .gopclntab, which even a stripped program keeps: its
// functions, lines, inlined calls and frame sizes. For Go 1.18 and later. Its bytes are not
// trusted.
#pragma once

#include "base/cursor.h"
#include "binary/debuginfo.h"
#include "binary/symtab.h"

// A zeroed table has no functions.
struct go_table {
    const struct image *image;
    bool is_1_20; // or later, with longer records
    uint32_t function_count;
    uint64_t text;      // what functions' addresses count from
    uint64_t func_data; // likewise, their further tables; 0 if it was not found
    struct cursor names, units, files, pc_values, functions;
};

VEC_TYPE(inlined_call_vec, struct inlined_call);

struct go_frame {
    uint32_t size;       // from the stack pointer to the return address
    bool is_root;        // of a goroutine or a thread
    bool switches_stack; // so the size may not hold
};

// Borrows the image, in which all strings lie.
struct go_table go_table_find(const struct image *image);

// Appends a symbol for each function.
void go_table_symbols(const struct go_table *table, struct code_symbol_vec *symbols);

// These return false for code that is not Go's. `calls` is emptied, then filled innermost first.
bool go_table_place(const struct go_table *table, uint64_t address, struct source_line *line,
                    struct inlined_call_vec *calls);
bool go_table_function(const struct go_table *table, uint64_t address,
                       struct source_function *function);
bool go_table_frame(const struct go_table *table, uint64_t address, struct go_frame *frame);
