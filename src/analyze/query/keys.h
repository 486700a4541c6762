// Keys: the facts about a cost by which it can be grouped and filtered.
#pragma once

#include "analyze/ownership.h"
#include "analyze/query/expression.h"
#include "analyze/query/settings.h"
#include "base/strbuf.h"

// What a key's value depends on.
enum key_need {
    NEEDS_FRAME = 1 << 0,
    NEEDS_LINE = 1 << 1, // which of the frame's inlined places is meant
    NEEDS_LOOP = 1 << 2, // which of the loops around the frame is meant
    NEEDS_CONTEXT = 1 << 3,
    NEEDS_METRIC = 1 << 4,
    NEEDS_SAMPLE = 1 << 5,
    NEEDS_STACK = 1 << 6,
    NEEDS_PLACE = NEEDS_FRAME | NEEDS_LINE | NEEDS_LOOP,
};

// A cost, or as much of one as the key needs.
struct subject {
    const struct run *run;
    struct place place; // with a context, its innermost place is put here when a key needs it
    const struct run_context *context;
    const struct run_stack *stacks; // those of a folded run's unfolding, or else the run's
    uint32_t stack;
    uint32_t metric;
    const struct run_sample *sample;
    struct ownership *ownership;
    struct strbuf *scratch; // holds text that a key makes up, until the next does
};

struct key {
    const char *name;
    const char *about;
    unsigned needs;
    enum column_kind kind;
    struct value (*get)(const struct subject *subject); // NULL for a formula
    const char *brings; // the key without which its values would be ambiguous
    bool is_optional;   // as its column is

    // A formula has these once it is compiled.
    const struct formula *formula;
    struct expression expression;
    struct key **inputs;
    bool is_compiling;
    VEC(struct value) known; // what it came to, by stack or by context, if that is all it needs
};

extern const struct key built_in_keys[];
extern const size_t built_in_key_count;

// The keys of one run: those built in, those that settings define, and formulas asked for by text.
struct key_table {
    const struct run *run;
    VEC(struct key *) keys;
    struct string_vec names; // of the first keys, in their order
    struct strset strings;
    struct ownership ownership;
    struct strbuf scratch;
    struct arena arena;
};

// Borrows both.
void key_table_init(struct key_table *key_table, const struct run *run,
                    const struct settings *settings);
void key_table_deinit(struct key_table *key_table);

// The key with this name, or else `text` as a formula.
MUST_CHECK struct error *key_table_find(struct key_table *key_table, const char *text,
                                        struct key **key);

// A subject with nothing chosen yet.
struct subject key_table_subject(struct key_table *key_table);

// Equal values are equal as bytes, and their text lasts as long as the key table.
MUST_CHECK struct error *key_table_evaluate(struct key_table *key_table, struct key *key,
                                            struct subject *subject, struct value *value);
