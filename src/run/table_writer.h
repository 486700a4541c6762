// Stores the rows of one table, plain or packed. For use inside run/ alone.
#pragma once

#include "run/block.h"

struct table_writer {
    const struct schema_table *table;
    sqlite3_stmt *insert;

    // A packed table has one block in hand.
    sqlite3_stmt *select;
    struct block block;
    bool is_changed;
};

// Deinitialise it even after an error. A zeroed one may be deinitialised too.
MUST_CHECK struct error *table_writer_init(struct table_writer *writer, sqlite3 *database,
                                           const struct schema_table *table);
void table_writer_deinit(struct table_writer *writer);

// Adds or replaces a row. In a table with no ids, `id` is its position, from 1.
MUST_CHECK struct error *table_writer_put(struct table_writer *writer, int64_t id, const void *row);

// Gives a row of a packed table, which may be changed until the next call.
MUST_CHECK struct error *table_writer_edit(struct table_writer *writer, int64_t id, void **row);

// Puts the block in hand into the database. It can still be added to.
MUST_CHECK struct error *table_writer_flush(struct table_writer *writer);
