#include "run/virtual_table.h"

#include "base/strbuf.h"
#include "run/block.h"
#include "run/database.h"

#define UNSAMPLED_TABLE "unsampled_total"

enum plan {
    PLAN_SCAN,
    PLAN_ONE_ROW,
};

struct virtual_table {
    sqlite3_vtab base;
    sqlite3 *database;
    const struct schema_table *table;
};

struct table_cursor {
    sqlite3_vtab_cursor base;
    sqlite3_stmt *select;
    struct block block;
    int64_t id;
    int64_t last_id;
};

// Its one argument is the table's position in the schema.
static int connect_table(sqlite3 *database, void *context UNUSED, int count UNUSED,
                         const char *const *arguments, sqlite3_vtab **result, char **error UNUSED)
{
    const struct schema_table *table = &schema[strtoul(arguments[3], NULL, 10) % RUN_TABLE_COUNT];
    AUTO(strbuf_deinit) struct strbuf columns = { 0 };
    strbuf_puts(&columns, table->key ? "" : "id INTEGER");
    for (size_t i = 0; i < table->field_count; i++) {
        strbuf_join(&columns, ", ", table->fields[i].name);
        strbuf_puts(&columns, " INTEGER");
    }
    AUTO_FREE char *sql = xasprintf("CREATE TABLE x (%s)", strbuf_text(&columns));
    int code = sqlite3_declare_vtab(database, sql);
    if (code == SQLITE_OK)
        *result = xmemdup(&(struct virtual_table){ .database = database, .table = table },
                          sizeof(struct virtual_table));
    return code;
}

// A run file could name the module too, and only temporary tables may use it.
static int create_table(sqlite3 *database, void *context, int count, const char *const *arguments,
                        sqlite3_vtab **result, char **error)
{
    if (count != 4 || strcmp(arguments[1], "temp") != 0)
        return SQLITE_ERROR;
    return connect_table(database, context, count, arguments, result, error);
}

static int disconnect_table(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    bool has_id = !((struct virtual_table *)base)->table->key;
    info->idxNum = PLAN_SCAN;
    info->estimatedRows = 1000000;
    for (int i = 0; i < info->nConstraint && info->idxNum == PLAN_SCAN; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->usable && constraint->op == SQLITE_INDEX_CONSTRAINT_EQ &&
            constraint->iColumn < has_id) {
            info->aConstraintUsage[i].argvIndex = 1;
            info->idxNum = PLAN_ONE_ROW;
            info->estimatedRows = 1;
        }
    }
    info->estimatedCost = (double)info->estimatedRows;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    const struct virtual_table *table = (struct virtual_table *)base;
    AUTO_FREE char *sql = block_select_sql(table->table);
    sqlite3_stmt *select;
    int code = sqlite3_prepare_v2(table->database, sql, -1, &select, NULL);
    if (code != SQLITE_OK)
        return code;
    struct table_cursor *cursor = new_object(struct table_cursor);
    cursor->select = select;
    block_init(&cursor->block, table->table);
    *result = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    sqlite3_finalize(cursor->select);
    block_deinit(&cursor->block);
    free(cursor);
    return SQLITE_OK;
}

static int move_to(struct table_cursor *cursor, int64_t id)
{
    cursor->id = id;
    if (id < 1 || id > cursor->last_id || cursor->block.number == (id - 1) / BLOCK_ROWS)
        return SQLITE_OK;
    AUTO_PTR(error_destroy)
    struct error *error = block_load(&cursor->block, cursor->select, (id - 1) / BLOCK_ROWS);
    if (error)
        cursor->base.pVtab->zErrMsg = sqlite3_mprintf("the file is damaged: %s", error->message);
    return error ? SQLITE_CORRUPT : SQLITE_OK;
}

static int begin_rows(sqlite3_vtab_cursor *base, int plan, const char *text UNUSED,
                      int count UNUSED, sqlite3_value **arguments)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    cursor->last_id = plan == PLAN_SCAN ? INT64_MAX : sqlite3_value_int64(arguments[0]);
    return move_to(cursor, plan == PLAN_SCAN ? 1 : cursor->last_id);
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    return move_to(cursor, cursor->id + 1);
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    const struct table_cursor *cursor = (struct table_cursor *)base;
    return cursor->id < 1 || cursor->id > cursor->last_id ||
           (size_t)(cursor->id - 1) % BLOCK_ROWS >= cursor->block.count;
}

static int get_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    const struct table_cursor *cursor = (struct table_cursor *)base;
    const struct schema_table *table = cursor->block.table;
    const void *row = block_row(&cursor->block, (size_t)(cursor->id - 1) % BLOCK_ROWS);
    int field = column - !table->key;
    int64_t value = field < 0 ? cursor->id : block_value(&table->fields[field], row);
    if (value != RUN_UNKNOWN)
        sqlite3_result_int64(result, value);
    return SQLITE_OK;
}

static int get_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    *rowid = ((struct table_cursor *)base)->id;
    return SQLITE_OK;
}

static const sqlite3_module module = {
    .xCreate = create_table,
    .xConnect = create_table,
    .xBestIndex = choose_plan,
    .xDisconnect = disconnect_table,
    .xDestroy = disconnect_table,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = begin_rows,
    .xNext = next_row,
    .xEof = is_at_end,
    .xColumn = get_column,
    .xRowid = get_rowid,
};

struct error *virtual_tables_add(sqlite3 *database)
{
    if (!blocks_are_in(database))
        return NULL;
    sqlite3_create_module(database, "packed", &module, NULL);
    AUTO(strbuf_deinit) struct strbuf sql = { 0 };
    for (enum run_table table = 0; table < RUN_TABLE_COUNT; table++) {
        if (schema[table].is_packed) {
            strbuf_printf(&sql, "CREATE VIRTUAL TABLE temp.%s USING packed(%d);",
                          table == RUN_TOTALS ? UNSAMPLED_TABLE : schema[table].name, table);
        }
    }
    AUTO_FREE char *totals = block_totals_sql(UNSAMPLED_TABLE);
    strbuf_printf(&sql, "CREATE TEMP VIEW total AS %s", totals);
    return database_execute(database, strbuf_text(&sql));
}
