// The run file's tables as data, from which they are created, written, read and checked.
// For use inside run/ alone.
//
// Tables and columns may be added, and migration.h then makes older files read as if they had them.
// So a column that is added to an older table cannot be a required one.
#pragma once

#include <sqlite3.h>

#include "base/error.h"
#include "base/strset.h"
#include "run/rows.h"

#define RUN_APPLICATION_ID 0x5061794f // "PayO"
#define RUN_FORMAT 2

enum field_type {
    FIELD_TEXT,
    FIELD_BASIS, // an enum basis, stored by name
    FIELD_BYTES,
    FIELD_BOOL,
    FIELD_INT32,
    FIELD_INT64,
    FIELD_ADDRESS,
    FIELD_REAL,      // a double, with NAN for NULL
    FIELD_NUMBER,    // a uint32_t, with 0 for NULL
    FIELD_REFERENCE, // likewise
};

struct schema_field {
    const char *name;
    size_t offset;
    enum field_type type;
    enum run_table target; // of a reference
    bool is_required;
};

struct schema_table {
    const char *name;
    size_t row_size;
    const struct schema_field *fields;
    size_t field_count;

    // Rows from different files are the same row if this many of their first fields are equal.
    // With 0, they never are.
    size_t identity;

    // The key of a table that has no `id` column. With "", it has no key either.
    const char *key;

    bool is_packed; // see block.h; its fields are all whole numbers
};

extern const struct schema_table schema[RUN_TABLE_COUNT];

// SQL, for the caller to free. It names the fields in order, and then any id.
char *schema_create_sql(const struct schema_table *table, const char *database_name);
char *schema_insert_sql(const struct schema_table *table);
char *schema_columns_sql(const struct schema_table *table);

// The id counts only if the table has ids.
void schema_bind_row(const struct schema_table *table, int64_t id, const void *row,
                     sqlite3_stmt *insert);

// Fills a zeroed row, whose text and bytes then live in `strings`. Fails if a required field is
// NULL, or a number is out of range.
MUST_CHECK struct error *schema_read_row(const struct schema_table *table, sqlite3_value **columns,
                                         struct strset *strings, void *row);

// Fails if a reference in these rows of `own` is not below the count of its target's ids. A row may
// refer to the rows before it, so that no chain of callers or parents is a circle.
MUST_CHECK struct error *schema_check_references(const struct schema_table *table,
                                                 enum run_table own, const size_t *id_counts,
                                                 const void *rows, size_t count);

// Adds a cost to a running sum. Fails if it is unknown or negative, or if the sum would not fit.
MUST_CHECK static inline struct error *schema_check_cost(int64_t cost, int64_t *sum)
{
    if (cost < 0 || cost > INT64_MAX / 2 - *sum)
        return error_new("it holds an impossible cost");
    *sum += cost;
    return NULL;
}

size_t schema_field_size(const struct schema_field *field);
