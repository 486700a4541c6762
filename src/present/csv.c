#include "present/csv.h"

#include <inttypes.h>

#include "present/escape.h"

static void write_text(const char *raw, FILE *stream)
{
    AUTO(strbuf_deinit) struct strbuf escaped = { 0 };
    escape_for_terminal(&escaped, raw);
    const char *text = strbuf_text(&escaped);
    char first = text[strspn(text, " ")];
    bool looks_like_formula = first && strchr("=+-@", first);
    bool needs_quotes = strpbrk(text, ",;\""); // in some locales a semicolon divides cells
    if (needs_quotes)
        fputc('"', stream);
    if (looks_like_formula)
        fputc('\'', stream);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', stream);
        fputc(*text, stream);
    }
    if (needs_quotes)
        fputc('"', stream);
}

static void write_value(const struct column *column, struct value value, FILE *stream)
{
    if (value.type == VALUE_TEXT)
        write_text(value.text, stream);
    else if (value.type == VALUE_REAL)
        fprintf(stream, "%.15g", value.real);
    else if (value.type == VALUE_INTEGER)
        fprintf(stream, column->kind == COLUMN_ADDRESS ? "0x%" PRIx64 : "%" PRId64, value.integer);
}

void table_write_csv(const struct table *table, FILE *stream)
{
    size_t width = table->columns.count;
    for (size_t i = 0; i < width; i++) {
        write_text(table->columns.items[i].name, stream);
        fputc(i + 1 < width ? ',' : '\n', stream);
    }
    for (size_t row = 0; row < table->row_count; row++) {
        for (size_t i = 0; i < width; i++) {
            write_value(&table->columns.items[i], table_row(table, row)[i], stream);
            fputc(i + 1 < width ? ',' : '\n', stream);
        }
    }
}
