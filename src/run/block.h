// Packs the rows of the tables that grow with a run's length. For use inside run/ alone.
//
// Rows 1 to 64 of the table NAME are row 0 of NAME_block, and so on. That has their `count`, and
// for each column a `base` and 64 codes, which take as few bits each as their range allows:
//
//     no codes       every value is the base, which may be NULL
//     1 to 57 bits   a value is the base plus its code, and code 0 is NULL
//     64 bits        a value is its code, and one that equals the base is NULL
//
// Codes are packed from the lowest bit of the first byte. Their width is fixed so that plain SQL
// can find them: a view in the file shows NAME to any SQLite client.
#pragma once

#include "run/schema.h"

#define BLOCK_ROWS 64

// A block's rows, as the table's structs.
struct block {
    const struct schema_table *table;
    int64_t number; // -1 before any has been loaded
    size_t count;
    char *rows;
};

void block_init(struct block *block, const struct schema_table *table);
void block_deinit(struct block *block);

static inline void *block_row(const struct block *block, size_t position)
{
    return block->rows + position * block->table->row_size;
}

// A field of such a row as a number, with RUN_UNKNOWN for NULL.
int64_t block_value(const struct schema_field *field, const void *row);

// These take the columns of block_columns_sql(). A block is checked as schema_read_row() checks.
void block_bind(const struct block *block, sqlite3_stmt *insert);
MUST_CHECK struct error *block_unpack(struct block *block, sqlite3_value **columns);

// Loads a block with the statement of block_select_sql(). One that is not stored has no rows.
MUST_CHECK struct error *block_load(struct block *block, sqlite3_stmt *select, int64_t number);

// Whether the file has blocks. If not, as in format 1, all its tables are plain ones.
bool blocks_are_in(sqlite3 *database);

// SQL, for the caller to free.
char *block_create_sql(const struct schema_table *table); // the table of blocks, and the view
char *block_columns_sql(const struct schema_table *table);
char *block_insert_sql(const struct schema_table *table);
char *block_select_sql(const struct schema_table *table);

// What the view `total` selects, given where the costs that have no sample are.
char *block_totals_sql(const char *unsampled);
