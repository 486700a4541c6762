#include "run/batch.h"

#include "run/database.h"

#define BATCH_ROWS 128

struct error *row_batch_init(struct row_batch *batch, sqlite3 *database,
                             const struct schema_table *table, const char *on_conflict,
                             bool is_bulky)
{
    *batch = (struct row_batch){ .table = table };
    AUTO_FREE char *one = schema_insert_sql(table, 1, on_conflict);
    TRY(database_prepare(database, one, &batch->insert_one));
    if (!is_bulky)
        return NULL;
    AUTO_FREE char *many = schema_insert_sql(table, BATCH_ROWS, on_conflict);
    vec_resize(&batch->rows, BATCH_ROWS * table->row_size);
    return database_prepare(database, many, &batch->insert_many);
}

void row_batch_deinit(struct row_batch *batch)
{
    sqlite3_finalize(batch->insert_one);
    sqlite3_finalize(batch->insert_many);
    vec_deinit(&batch->rows);
    vec_deinit(&batch->ids);
}

static char *row_at(const struct row_batch *batch, size_t position)
{
    return batch->rows.items + position * batch->table->row_size;
}

static bool execute(sqlite3_stmt *insert)
{
    sqlite3_step(insert);
    return sqlite3_reset(insert) == SQLITE_OK;
}

static bool insert_alone(const struct row_batch *batch, uint32_t id, const void *row)
{
    schema_bind_row(batch->table, id, row, 0, batch->insert_one);
    return execute(batch->insert_one);
}

bool row_batch_add(struct row_batch *batch, uint32_t id, const void *row)
{
    if (!batch->insert_many)
        return insert_alone(batch, id, row);
    memcpy(row_at(batch, batch->ids.count), row, batch->table->row_size);
    vec_push(&batch->ids, id);
    if (batch->ids.count < BATCH_ROWS)
        return true;
    for (size_t i = 0; i < BATCH_ROWS; i++)
        schema_bind_row(batch->table, batch->ids.items[i], row_at(batch, i), i, batch->insert_many);
    batch->ids.count = 0;
    return execute(batch->insert_many);
}

bool row_batch_flush(struct row_batch *batch)
{
    bool is_fine = true;
    for (size_t i = 0; is_fine && i < batch->ids.count; i++)
        is_fine = insert_alone(batch, batch->ids.items[i], row_at(batch, i));
    batch->ids.count = 0;
    return is_fine;
}
