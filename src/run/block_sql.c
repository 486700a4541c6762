// The statements for tables of blocks, and the views that unpack them in plain SQL.
#include "base/strbuf.h"
#include "run/block.h"

// A list with the block's id and count, and then each field's two columns.
static char *list_columns(const struct schema_table *table, const char *head, const char *base_type,
                          const char *codes_type)
{
    struct strbuf list = { 0 };
    strbuf_puts(&list, head);
    for (size_t i = 0; i < table->field_count; i++) {
        const char *name = table->fields[i].name;
        strbuf_printf(&list, ", %s_base%s, %s_codes%s", name, base_type, name, codes_type);
    }
    return strbuf_take(&list);
}

char *block_columns_sql(const struct schema_table *table)
{
    return list_columns(table, "id, count", "", "");
}

char *block_insert_sql(const struct schema_table *table)
{
    struct strbuf sql = { 0 };
    strbuf_printf(&sql, "INSERT OR REPLACE INTO %s_block VALUES (?, ?", table->name);
    for (size_t i = 0; i < table->field_count; i++)
        strbuf_puts(&sql, ", ?, ?");
    strbuf_putc(&sql, ')');
    return strbuf_take(&sql);
}

char *block_select_sql(const struct schema_table *table)
{
    AUTO_FREE char *columns = block_columns_sql(table);
    return xasprintf("SELECT %s FROM main.%s_block WHERE id = ?", columns, table->name);
}

// SQL has no way to make a number of a byte, but for finding it in a list of them all.
static void add_code(struct strbuf *sql, const struct schema_field *field)
{
    AUTO_FREE char *codes = xasprintf("%s_codes", field->name);
    AUTO_FREE char *bit = xasprintf("i*length(%s)/8", codes);
    size_t bytes = MIN(schema_field_size(field) + 1, sizeof(uint64_t));
    strbuf_putc(sql, '(');
    for (size_t i = 0; i < bytes; i++) {
        strbuf_printf(sql, "%s(instr(bytes,substr(%s,%s/8+%zu,1))<<%zu)", i ? "|" : "", codes, bit,
                      i + 1, 8 * i);
    }
    strbuf_printf(sql, ")>>(%s%%8)&~(-1<<length(%s)/8)", bit, codes);
}

// The cast gives the column a type, without which SQLite could not index it for a join.
static void add_value(struct strbuf *sql, const struct schema_field *field)
{
    const char *name = field->name;
    strbuf_printf(sql,
                  "CAST(CASE WHEN %s_codes ISNULL THEN %s_base "
                  "ELSE nullif(%s_base*(length(%s_codes)<%d)+(",
                  name, name, name, name, BLOCK_ROWS * 8);
    add_code(sql, field);
    strbuf_printf(sql, "),%s_base) END AS INTEGER) AS %s", name, name);
}

// DISTINCT drops nothing. It makes a join unpack the table once and index it, and not once a row.
static char *select_rows(const struct schema_table *table)
{
    struct strbuf sql = { 0 };
    strbuf_puts(&sql, "WITH RECURSIVE slot(i, bytes) AS (SELECT 0, X'");
    for (int byte = 1; byte <= UINT8_MAX; byte++)
        strbuf_printf(&sql, "%02x", byte);
    strbuf_printf(&sql, "' UNION ALL SELECT i+1, bytes FROM slot WHERE i<%d) SELECT ",
                  BLOCK_ROWS - 1);
    if (!table->key)
        strbuf_printf(&sql, "DISTINCT CAST(id*%d+i+1 AS INTEGER) AS id, ", BLOCK_ROWS);
    for (size_t i = 0; i < table->field_count; i++) {
        strbuf_puts(&sql, i ? ", " : "");
        add_value(&sql, &table->fields[i]);
    }
    strbuf_printf(&sql, " FROM %s_block CROSS JOIN slot WHERE i<count", table->name);
    return strbuf_take(&sql);
}

char *block_totals_sql(const char *unsampled)
{
    return xasprintf(
        "SELECT context, metric, sum(samples) AS samples, sum(amount) AS amount FROM ("
        "SELECT context, metric, NOT is_from_clock AS samples, "
        "coalesce(amount, (SELECT period FROM metric WHERE id = sample.metric)) AS amount "
        "FROM sample UNION ALL SELECT * FROM %s) GROUP BY context, metric",
        unsampled);
}

char *block_create_sql(const struct schema_table *table)
{
    AUTO_FREE char *columns =
        list_columns(table, "id INTEGER PRIMARY KEY, count INTEGER", " INTEGER", " BLOB");
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    strbuf_puts(&names, table->key ? "" : "id");
    for (size_t i = 0; i < table->field_count; i++)
        strbuf_join(&names, ", ", table->fields[i].name);
    AUTO_FREE char *rows = select_rows(table);
    AUTO_FREE char *source = xasprintf("(%s)", rows);
    AUTO_FREE char *totals = table == &schema[RUN_TOTALS] ? block_totals_sql(source) : NULL;
    return xasprintf("CREATE TABLE %s_block (%s); CREATE VIEW %s (%s) AS %s", table->name, columns,
                     table->name, strbuf_text(&names), totals ?: rows);
}
