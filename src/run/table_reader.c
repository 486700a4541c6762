#include "run/table_reader.h"

#include <inttypes.h>

#include "run/block.h"
#include "run/database.h"

struct reader {
    struct block block; // plain rows are gathered here too
    int64_t count;      // of the rows so far
    int64_t limit;
    struct strset *strings;
    rows_visitor *visit;
    void *context;
};

static struct error *deliver(struct reader *reader)
{
    size_t count = reader->block.count;
    reader->block.count = 0;
    return count ? reader->visit(reader->context, reader->block.rows, count) : NULL;
}

static struct error *lacks_row(const struct reader *reader)
{
    return error_new("%s lacks row %" PRId64, reader->block.table->name, reader->count + 1);
}

static struct error *take_row(void *context, sqlite3_value **columns)
{
    struct reader *reader = context;
    const struct schema_table *table = reader->block.table;
    if (reader->count == reader->limit)
        return NULL;
    if (!table->key && sqlite3_value_int64(columns[table->field_count]) != reader->count + 1)
        return lacks_row(reader);
    void *row = memset(block_row(&reader->block, reader->block.count), 0, table->row_size);
    TRY(schema_read_row(table, columns, reader->strings, row));
    reader->count++;
    return ++reader->block.count == BLOCK_ROWS ? deliver(reader) : NULL;
}

static struct error *take_block(void *context, sqlite3_value **columns)
{
    struct reader *reader = context;
    struct block *block = &reader->block;
    if (reader->count == reader->limit)
        return NULL;
    TRY(block_unpack(block, columns));
    if (reader->count % BLOCK_ROWS || block->number != reader->count / BLOCK_ROWS)
        return lacks_row(reader);
    block->count = MIN(block->count, (size_t)(reader->limit - reader->count));
    reader->count += (int64_t)block->count;
    return deliver(reader);
}

struct error *table_read(sqlite3 *database, const struct schema_table *table, int64_t limit,
                         struct strset *strings, rows_visitor *visit, void *context)
{
    bool is_packed = table->is_packed && blocks_are_in(database);
    AUTO_FREE char *columns = is_packed ? block_columns_sql(table) : schema_columns_sql(table);
    AUTO_FREE char *source = xasprintf("%s%s", table->name, is_packed ? "_block" : "");
    struct reader reader = { .limit = limit, .strings = strings, visit, context };
    block_init(&reader.block, table);
    struct error *error =
        database_scan(database, columns, source, is_packed ? take_block : take_row, &reader)
            ?: deliver(&reader);
    block_deinit(&reader.block);
    return error;
}

struct error *table_count_rows(sqlite3 *database, const struct schema_table *table, int64_t *count)
{
    AUTO_FREE char *sql =
        table->is_packed && blocks_are_in(database)
            ? xasprintf("SELECT id * %d + count FROM main.%s_block ORDER BY id DESC LIMIT 1",
                        BLOCK_ROWS, table->name)
            : xasprintf("SELECT max(rowid) FROM main.%s", table->name);
    AUTO_PTR(sqlite3_finalize) sqlite3_stmt *select = NULL;
    TRY(database_prepare(database, sql, &select));
    int code = sqlite3_step(select);
    *count = code == SQLITE_ROW ? sqlite3_column_int64(select, 0) : 0;
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        return database_error(database);
    return *count < 0 ? error_new("%s has an impossible id", table->name) : NULL;
}
