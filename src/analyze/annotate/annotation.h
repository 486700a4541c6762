// A function's source lines and instructions, each with its cost.
//
// A line's self cost is that of its own instructions. Its inclusive cost adds the code that is
// inlined there and all that it calls. An instruction's inclusive cost adds what it calls.
#pragma once

#include "analyze/query/query.h"
#include "x86/decode.h"

#define DENSITY_BUCKETS 64

// The key columns of the two tables. The figures come after them.
enum line_column {
    LINE_FILE,
    LINE_NUMBER,
    LINE_SOURCE,
    LINE_REMARKS, // the compiler's, one on each line of the text
    LINE_FIGURES,
};

enum instruction_column {
    INSTRUCTION_ADDRESS,
    INSTRUCTION_BYTES,
    INSTRUCTION_TEXT,
    INSTRUCTION_LOOP_DEPTH,
    INSTRUCTION_INLINE,
    INSTRUCTION_FILE,
    INSTRUCTION_LINE,
    INSTRUCTION_SOURCE,
    INSTRUCTION_FIGURES,
};

struct annotation {
    uint32_t function;
    struct table lines; // the function's own file first; each figure's total is the function's
    struct table instructions; // by address; only those with a cost, if the code was not stored
    struct u32_vec loops;      // the innermost loop of each instruction
    struct u32_vec frames;     // which have the place of each

    // The share of the function's self cost in each equal stretch of its instructions.
    double density[DENSITY_BUCKETS];
    size_t density_count;
};

VEC_TYPE(annotation_vec, struct annotation);

struct annotation_options {
    const char *function; // NULL for the one that costs most
    size_t costliest;     // if not 0: so many functions, whatever `function` says
    struct string_vec source_map;
    enum x86_syntax syntax;
};

// Annotates, costliest first, each compiled function that has the name or, if there is none, each
// that has it inlined. The query's keys are not used.
MUST_CHECK struct error *annotate(const struct query *query,
                                  const struct annotation_options *options,
                                  struct annotation_vec *annotations, struct strset *notes);
void annotations_deinit(struct annotation_vec *annotations);
