#include "analyze/table.h"

#include <math.h>

#include "base/text.h"

struct value value_real(double real)
{
    // Adding zero turns -0 into 0, which as bytes it is not.
    return isfinite(real) ? (struct value){ VALUE_REAL, .real = real + 0.0 } : (struct value){ 0 };
}

struct value value_text(const char *text)
{
    return (struct value){ text ? VALUE_TEXT : VALUE_NONE, .text = text };
}

double value_number(struct value value)
{
    if (value.type == VALUE_INTEGER)
        return (double)value.integer;
    return value.type == VALUE_REAL ? value.real : 0;
}

int value_compare(struct value a, struct value b)
{
    if (a.type == VALUE_TEXT && b.type == VALUE_TEXT)
        return strverscmp(a.text, b.text);
    if (a.type == VALUE_INTEGER && b.type == VALUE_INTEGER)
        return COMPARE(a.integer, b.integer);
    if (a.type == VALUE_NONE || b.type == VALUE_NONE || a.type == VALUE_TEXT ||
        b.type == VALUE_TEXT)
        return COMPARE(a.type, b.type);
    return COMPARE(value_number(a), value_number(b));
}

void table_deinit(struct table *table)
{
    vec_deinit(&table->columns);
    vec_deinit(&table->cells);
    strset_deinit(&table->remarks);
    strset_deinit(&table->strings);
}

void table_add_column(struct table *table, struct column column)
{
    column.name = strset_intern(&table->strings, column.name);
    vec_push(&table->columns, column);
}

struct value *table_add_row(struct table *table)
{
    vec_resize(&table->cells, table->cells.count + table->columns.count);
    return table_row(table, table->row_count++);
}

struct value table_keep(struct table *table, struct value value)
{
    if (value.type == VALUE_TEXT)
        value.text = strset_intern(&table->strings, value.text);
    return value;
}

int table_find_column(const struct table *table, const char *name)
{
    vec_foreach (column, &table->columns) {
        if (text_equal(column->name, name))
            return (int)(column - table->columns.items);
    }
    return -1;
}

bool column_is_figure(const struct column *column)
{
    return column->kind == COLUMN_COUNT || column->kind == COLUMN_SECONDS ||
           column->kind == COLUMN_NUMBER || column->kind == COLUMN_CHANGE;
}

void table_select(struct table *table, const struct u32_vec *rows)
{
    size_t width = table->columns.count;
    struct value *cells = new_array(struct value, rows->count * width);
    for (size_t i = 0; i < rows->count; i++)
        memcpy(&cells[i * width], table_row(table, rows->items[i]), width * sizeof *cells);
    free(table->cells.items);
    table->cells.items = cells;
    table->cells.count = table->cells.capacity = rows->count * width;
    table->omitted_rows += table->row_count - rows->count;
    table->row_count = rows->count;
}

void table_limit(struct table *table, size_t limit)
{
    if (!limit || table->row_count <= limit)
        return;
    table->omitted_rows += table->row_count - limit;
    table->row_count = limit;
    table->cells.count = limit * table->columns.count;
}
