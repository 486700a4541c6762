// The pieces of code that a runtime has said it generated, and which was where when.
// A zeroed table is empty and ready to use.
#pragma once

#include "base/map.h"
#include "base/strset.h"

struct jit_line {
    uint32_t offset; // from the start of the code
    uint32_t number;
    const char *file;
};

struct jit_code {
    uint64_t start;
    uint64_t size;
    const char *name;

    // It came into being between these two times, which are the same if its record has a time.
    uint64_t earliest;
    uint64_t latest;

    const struct jit_line *lines; // in order of offset
    size_t line_count;
};

MAP_TYPE(jit_pages, uint64_t, struct u32_vec);

struct jit_table {
    VEC(struct jit_code) codes; // in the order added
    struct jit_pages pages;     // the positions of the small ones that touch each page
    struct u32_vec large;
    struct strset strings; // for the names and files
    struct arena arena;    // for the lines
};

struct jit_match {
    const struct jit_code *code; // NULL if nothing is known to have been there; valid until an add
    bool is_ambiguous;           // code of another name may have been there instead
};

void jit_table_deinit(struct jit_table *table);

// Later code takes the place of earlier. Returns false if the range is empty or wraps round.
bool jit_table_add(struct jit_table *table, struct jit_code code);

// What was at `address` at `time`. Failing that it is what was first said to be there afterwards,
// for a runtime may run code before it reports it.
struct jit_match jit_table_find(const struct jit_table *table, uint64_t address, uint64_t time);

// NULL if the line is unknown.
const struct jit_line *jit_code_line(const struct jit_code *code, uint64_t address);
