#include "run/migration.h"

#include "base/strbuf.h"
#include "run/database.h"
#include "run/schema.h"

// How many columns each table had in each earlier format. This tells age from damage.
static const uint8_t column_counts[RUN_FORMAT][RUN_TABLE_COUNT] = {
    [1] = { [RUN_RECORDINGS] = 27, [RUN_NOTES] = 2, [RUN_MACHINES] = 14, [RUN_CACHES] = 7, [RUN_CEILINGS] = 14, [RUN_INSN_COSTS] = 6, [RUN_GEOMETRIES] = 6, [RUN_MESSAGES] = 6, [RUN_METRICS] = 9, [RUN_PROCESSES] = 5, [RUN_THREADS] = 7, [RUN_STATES] = 3, [RUN_REGIONS] = 3, [RUN_READINGS] = 9, [RUN_MODULES] = 5, [RUN_FILES] = 4, [RUN_SOURCES] = 3, [RUN_PRODUCERS] = 2, [RUN_FUNCTIONS] = 7, [RUN_CODES] = 4, [RUN_LABELS] = 4, [RUN_REMARKS] = 7, [RUN_INLINES] = 5, [RUN_LOOPS] = 8, [RUN_FRAMES] = 7, [RUN_STRIDES] = 4, [RUN_TRIPS] = 4, [RUN_EXPERIMENTS] = 10, [RUN_VARIANTS] = 8, [RUN_ACCESS_GROUPS] = 18, [RUN_TYPES] = 3, [RUN_MEMBERS] = 7, [RUN_OBJECTS] = 8, [RUN_HEAP_USES] = 7, [RUN_DATA] = 10, [RUN_ACCESSES] = 4, [RUN_STACKS] = 3, [RUN_CONTEXTS] = 7, [RUN_TOTALS] = 4, [RUN_SAMPLES] = 11, },
};

static struct error *read_columns(sqlite3 *database, const char *table, struct strset *names)
{
    AUTO_FREE char *sql = xasprintf("SELECT * FROM main.%s", table);
    AUTO_PTR(sqlite3_finalize) sqlite3_stmt *select = NULL;
    TRY(database_prepare(database, sql, &select));
    for (int i = 0; i < sqlite3_column_count(select); i++)
        strset_add(names, sqlite3_column_name(select, i), NULL);
    return NULL;
}

static struct error *add_columns(sqlite3 *database, const struct schema_table *table,
                                 size_t former_count)
{
    size_t count = table->field_count + !table->key;
    if (count == former_count)
        return NULL;
    AUTO(strset_deinit) struct strset stored = { 0 };
    TRY(read_columns(database, table->name, &stored));

    AUTO(strbuf_deinit) struct strbuf columns = { 0 };
    if (!table->key)
        strbuf_puts(&columns, "id");
    for (size_t i = 0; i < table->field_count; i++) {
        bool is_added;
        strset_add(&stored, table->fields[i].name, &is_added);
        strbuf_join(&columns, ", ", is_added ? "NULL AS " : "");
        strbuf_puts(&columns, table->fields[i].name);
        count -= is_added;
    }
    if (count != former_count)
        return error_new("%s lacks a column", table->name);

    // A view has no rowid of its own, and that is all that orders the rows of a table with no key.
    bool needs_rowid = table->key && !table->key[0];
    AUTO_FREE char *sql =
        xasprintf("CREATE TEMP VIEW %1$s AS SELECT %2$s%3$s FROM main.%1$s", table->name,
                  strbuf_text(&columns), needs_rowid ? ", rowid AS rowid" : "");
    return database_execute(database, sql);
}

static struct error *add_table(sqlite3 *database, const struct schema_table *table)
{
    AUTO_FREE char *sql = schema_create_sql(table, "temp");
    return database_execute(database, sql);
}

struct error *migration_apply(sqlite3 *database, uint32_t format)
{
    for (enum run_table table = 0; format < RUN_FORMAT && table < RUN_TABLE_COUNT; table++) {
        size_t count = column_counts[format][table];
        TRY(count ? add_columns(database, &schema[table], count)
                  : add_table(database, &schema[table]));
    }
    return NULL;
}
