// Rows that wait to be inserted many at a time. SQLite takes longer to begin and end a statement
// than to insert a row, and a simulated run has millions.
#pragma once

#include "base/vec.h"
#include "run/schema.h"

struct row_batch {
    const struct schema_table *table;
    sqlite3_stmt *insert_one;
    sqlite3_stmt *insert_many; // NULL if rows do not wait
    VEC(char) rows;
    struct u32_vec ids;
};

// `on_conflict` ends the statements. Rows wait only if the table `is_bulky`, and must then hold no
// text or bytes. A zeroed batch may be given to row_batch_deinit().
MUST_CHECK struct error *row_batch_init(struct row_batch *batch, sqlite3 *database,
                                        const struct schema_table *table, const char *on_conflict,
                                        bool is_bulky);
void row_batch_deinit(struct row_batch *batch);

// Rows are inserted in order. These return false if the database failed.
bool row_batch_add(struct row_batch *batch, uint32_t id, const void *row);
bool row_batch_flush(struct row_batch *batch);
