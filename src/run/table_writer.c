#include "run/table_writer.h"

#include "run/database.h"

struct error *table_writer_init(struct table_writer *writer, sqlite3 *database,
                                const struct schema_table *table)
{
    *writer = (struct table_writer){ .table = table };
    AUTO_FREE char *insert = table->is_packed ? block_insert_sql(table) : schema_insert_sql(table);
    TRY(database_prepare(database, insert, &writer->insert));
    if (!table->is_packed)
        return NULL;
    block_init(&writer->block, table);
    AUTO_FREE char *select = block_select_sql(table);
    return database_prepare(database, select, &writer->select);
}

void table_writer_deinit(struct table_writer *writer)
{
    sqlite3_finalize(writer->insert);
    sqlite3_finalize(writer->select);
    block_deinit(&writer->block);
}

static struct error *execute(sqlite3_stmt *insert)
{
    sqlite3_step(insert);
    return sqlite3_reset(insert) == SQLITE_OK ? NULL : database_error(sqlite3_db_handle(insert));
}

struct error *table_writer_flush(struct table_writer *writer)
{
    if (!writer->is_changed)
        return NULL;
    writer->is_changed = false;
    block_bind(&writer->block, writer->insert);
    return execute(writer->insert);
}

struct error *table_writer_edit(struct table_writer *writer, int64_t id, void **row)
{
    struct block *block = &writer->block;
    if (block->number != (id - 1) / BLOCK_ROWS) {
        TRY(table_writer_flush(writer));
        TRY(block_load(block, writer->select, (id - 1) / BLOCK_ROWS));
    }
    size_t position = (size_t)(id - 1) % BLOCK_ROWS;
    block->count = MAX(block->count, position + 1);
    writer->is_changed = true;
    *row = block_row(block, position);
    return NULL;
}

struct error *table_writer_put(struct table_writer *writer, int64_t id, const void *row)
{
    if (!writer->table->is_packed) {
        schema_bind_row(writer->table, id, row, writer->insert);
        return execute(writer->insert);
    }
    void *place;
    TRY(table_writer_edit(writer, id, &place));
    memcpy(place, row, writer->table->row_size);
    return NULL;
}
