// Mechanical edits to a source file. Each function returns false unless the source allows its edit.
#pragma once

#include "try/edit/nest.h"

// Its strings belong to the source.
struct edit {
    const char *title;
    const char *text; // of the whole file
    const char *flag; // that it needs, or NULL
    bool assumes_no_overlap;
    bool reorders_arithmetic;
};

// Puts `#pragma omp simd` before a loop, with its reductions.
bool edit_simd(struct source *source, const struct source_loop *loop, struct edit *edit);

bool edit_unroll(struct source *source, const struct source_loop *loop, struct edit *edit);

// Swaps two loops, if more arrays are then walked in order. In C, statements and loops that stand
// beside the inner loop get outer loops of their own.
bool edit_swap(struct source *source, const struct source_loop *outer,
               const struct source_loop *inner, struct edit *edit);

// Data that threads share falsely. What is not known is NULL.
struct shared_data {
    const char *type;            // without "struct"
    struct string_vec fields;    // of that type
    struct string_vec variables; // that are global
    size_t element_size;
    bool is_on_heap;
};

// Gives each field, structure, element or variable a cache line of its own.
bool edit_separate(struct source *source, const struct shared_data *data, struct edit *edit);
