// Turns the tables that schema.c describes into statements, and rows to and from their columns.
#include <math.h>

#include "base/strbuf.h"
#include "run/schema.h"

static const struct {
    const char *sql;
    size_t size;
} field_types[] = {
    [FIELD_TEXT] = { "TEXT", sizeof(const char *) },
    [FIELD_BASIS] = { "TEXT", sizeof(enum basis) },
    [FIELD_BYTES] = { "BLOB", sizeof(struct run_bytes) },
    [FIELD_BOOL] = { "INTEGER", sizeof(bool) },
    [FIELD_INT32] = { "INTEGER", sizeof(int32_t) },
    [FIELD_INT64] = { "INTEGER", sizeof(int64_t) },
    [FIELD_ADDRESS] = { "INTEGER", sizeof(uint64_t) },
    [FIELD_REAL] = { "REAL", sizeof(double) },
    [FIELD_NUMBER] = { "INTEGER", sizeof(uint32_t) },
    [FIELD_REFERENCE] = { "INTEGER", sizeof(uint32_t) },
};

size_t schema_field_size(const struct schema_field *field)
{
    return field_types[field->type].size;
}

static void define_column(struct strbuf *columns, const struct schema_field *field)
{
    strbuf_join(columns, ", ", field->name);
    strbuf_printf(columns, " %s", field_types[field->type].sql);
    if (field->is_required)
        strbuf_puts(columns, " NOT NULL");
    if (field->type == FIELD_REFERENCE && !schema[field->target].is_packed)
        strbuf_printf(columns, " REFERENCES %s", schema[field->target].name);
}

char *schema_create_sql(const struct schema_table *table, const char *database_name)
{
    AUTO(strbuf_deinit) struct strbuf columns = { 0 };
    if (!table->key)
        strbuf_puts(&columns, "id INTEGER PRIMARY KEY");
    for (size_t i = 0; i < table->field_count; i++)
        define_column(&columns, &table->fields[i]);
    if (table->key && table->key[0]) {
        return xasprintf("CREATE TABLE %s.%s (%s, PRIMARY KEY (%s)) WITHOUT ROWID", database_name,
                         table->name, strbuf_text(&columns), table->key);
    }
    return xasprintf("CREATE TABLE %s.%s (%s)", database_name, table->name, strbuf_text(&columns));
}

// A list with an item for each column: `item`, or its name if that is NULL.
static char *column_list(const struct schema_table *table, const char *item)
{
    struct strbuf list = { 0 };
    for (size_t i = 0; i < table->field_count; i++)
        strbuf_join(&list, ", ", item ? item : table->fields[i].name);
    if (!table->key)
        strbuf_join(&list, ", ", item ? item : "id");
    return strbuf_take(&list);
}

char *schema_insert_sql(const struct schema_table *table)
{
    AUTO_FREE char *names = column_list(table, NULL);
    AUTO_FREE char *values = column_list(table, "?");
    return xasprintf("INSERT OR REPLACE INTO %s (%s) VALUES (%s)", table->name, names, values);
}

char *schema_columns_sql(const struct schema_table *table)
{
    return column_list(table, NULL);
}

static int bind_field(sqlite3_stmt *insert, int column, enum field_type type, const void *value)
{
    const struct run_bytes *bytes = value;
    switch (type) {
    case FIELD_TEXT:
        return sqlite3_bind_text(insert, column, *(const char *const *)value, -1, SQLITE_STATIC);
    case FIELD_BASIS:
        return sqlite3_bind_text(insert, column, basis_name(*(const enum basis *)value), -1,
                                 SQLITE_STATIC);
    case FIELD_BYTES:
        return sqlite3_bind_blob64(insert, column, bytes->bytes, bytes->size, SQLITE_STATIC);
    case FIELD_BOOL:
        return sqlite3_bind_int(insert, column, *(const bool *)value);
    case FIELD_INT32:
        return sqlite3_bind_int(insert, column, *(const int32_t *)value);
    case FIELD_INT64:
    case FIELD_ADDRESS:
        if (*(const int64_t *)value != RUN_UNKNOWN)
            return sqlite3_bind_int64(insert, column, *(const int64_t *)value);
        break;
    case FIELD_REAL:
        return sqlite3_bind_double(insert, column, *(const double *)value);
    case FIELD_NUMBER:
    case FIELD_REFERENCE:
        if (*(const uint32_t *)value)
            return sqlite3_bind_int64(insert, column, *(const uint32_t *)value);
        break;
    }
    return sqlite3_bind_null(insert, column);
}

void schema_bind_row(const struct schema_table *table, int64_t id, const void *row,
                     sqlite3_stmt *insert)
{
    int column = 1;
    for (size_t i = 0; i < table->field_count; i++) {
        const struct schema_field *field = &table->fields[i];
        bind_field(insert, column++, field->type, (const char *)row + field->offset);
    }
    if (!table->key)
        sqlite3_bind_int64(insert, column, id);
}

static struct run_bytes copy_bytes(sqlite3_value *column, struct arena *arena)
{
    const void *bytes = sqlite3_value_blob(column);
    size_t size = (size_t)sqlite3_value_bytes(column);
    return (struct run_bytes){ arena_copy(arena, bytes, size), size };
}

// Returns whether the column holds what the field can.
static bool read_field(const struct schema_field *field, sqlite3_value *column,
                       struct strset *strings, void *value)
{
    int type = sqlite3_value_type(column);
    if (type == SQLITE_NULL) {
        if (field->type == FIELD_INT64)
            *(int64_t *)value = RUN_UNKNOWN;
        if (field->type == FIELD_REAL)
            *(double *)value = NAN;
        return !field->is_required;
    }
    int64_t number = type == SQLITE_INTEGER ? sqlite3_value_int64(column) : 0;
    switch (field->type) {
    case FIELD_TEXT:
        *(const char **)value = strset_intern(strings, (const char *)sqlite3_value_text(column));
        return *(const char **)value;
    case FIELD_BASIS:
        *(enum basis *)value = basis_named((const char *)sqlite3_value_text(column));
        return *(enum basis *)value != BASIS_NONE;
    case FIELD_BYTES:
        *(struct run_bytes *)value = copy_bytes(column, &strings->arena);
        return true;
    case FIELD_BOOL:
        *(bool *)value = number;
        break;
    case FIELD_INT32:
        *(int32_t *)value = (int32_t)number;
        break;
    case FIELD_INT64:
    case FIELD_ADDRESS:
        *(int64_t *)value = number;
        break;
    case FIELD_REAL:
        *(double *)value = sqlite3_value_double(column);
        return type == SQLITE_FLOAT;
    case FIELD_NUMBER:
    case FIELD_REFERENCE:
        *(uint32_t *)value = (uint32_t)number;
        return number > 0 && number <= UINT32_MAX;
    }
    return type == SQLITE_INTEGER;
}

struct error *schema_read_row(const struct schema_table *table, sqlite3_value **columns,
                              struct strset *strings, void *row)
{
    for (size_t i = 0; i < table->field_count; i++) {
        const struct schema_field *field = &table->fields[i];
        if (!read_field(field, columns[i], strings, (char *)row + field->offset))
            return error_new("%s.%s holds an impossible value", table->name, field->name);
    }
    return NULL;
}

struct error *schema_check_references(const struct schema_table *table, enum run_table own,
                                      const size_t *id_counts, const void *rows, size_t count)
{
    for (size_t i = 0; i < table->field_count; i++) {
        const struct schema_field *field = &table->fields[i];
        if (field->type != FIELD_REFERENCE)
            continue;
        const char *at = (const char *)rows + field->offset;
        size_t end = id_counts[field->target];
        for (size_t row = 0; row < count;
             row++, at += table->row_size, end += field->target == own) {
            uint32_t id = *(const uint32_t *)at;
            if (id >= end)
                return error_new("%s.%s refers to a missing row, %u", table->name, field->name, id);
        }
    }
    return NULL;
}
