// SQL expressions over named inputs, such as "(addr >> 6) & 63". SQLite evaluates them, in a
// database that has no tables and no file, where they can neither write nor load code.
#pragma once

#include <sqlite3.h>

#include "analyze/table.h"
#include "base/error.h"

struct expression {
    const char *text;      // borrowed
    struct u32_vec inputs; // the names that it uses, by position among those offered
    struct value *values;  // of those
    sqlite3 *database;
    sqlite3_stmt *statement;
};

// An error shows the place of the fault. For a name that is not offered, it says that there is no
// such `noun`, and suggests the nearest.
MUST_CHECK struct error *expression_init(struct expression *expression, const char *text,
                                         const struct string_vec *names, const char *noun);
void expression_deinit(struct expression *expression);

// After expression_init() failed: the name that was not offered, or NULL if that was not why.
const char *expression_missing_name(const struct expression *expression);

// Sets the input at this position in `inputs`. Text must last until the next evaluation.
static inline void expression_set(struct expression *expression, size_t input, struct value value)
{
    expression->values[input] = value;
}

// Any text in the result is interned in `strings`.
MUST_CHECK struct error *expression_evaluate(struct expression *expression, struct strset *strings,
                                             struct value *result);
