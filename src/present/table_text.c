#include "present/table_text.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "present/escape.h"
#include "present/table_layout.h"

#define WIDEST_PADDING 64 // where nothing is cut

void table_format_value(const struct column *column, struct value value, struct strbuf *text)
{
    double number = value_number(value);
    if (value.type == VALUE_NONE)
        strbuf_puts(text, "-");
    else if (value.type == VALUE_TEXT)
        strbuf_puts(text, value.text);
    else if (column->kind == COLUMN_SECONDS)
        strbuf_puts(text, figure_seconds(number).text);
    else if (column->kind == COLUMN_CHANGE)
        strbuf_printf(text, "%+.1f%%", 100 * number);
    else if (value.type == VALUE_INTEGER && column_is_figure(column))
        strbuf_puts(text, figure_count(value.integer).text);
    else if (value.type == VALUE_INTEGER)
        strbuf_printf(text, column->kind == COLUMN_ADDRESS ? "0x%" PRIx64 : "%" PRId64,
                      value.integer);
    else if (!column_is_figure(column))
        strbuf_printf(text, "%.10g", number);
    else if (fabs(number) >= 1000 && fabs(number) < 1e18)
        strbuf_puts(text, figure_count(llround(number)).text);
    else
        strbuf_printf(text, "%.4g", number);
}

// A qualified name, or a module and an offset, is told from others by its end.
static bool keeps_end(const struct shown_column *shown, const char *text)
{
    if (shown->depth_position >= 0 && text[0] == '[')
        return false;
    if (shown->column->kind == COLUMN_FUNCTION)
        return strstr(text, "::") || strstr(text, "+0x");
    return shown->column->kind == COLUMN_PATH && !shown->shows_base_names;
}

static void write_cell(struct grid_line *line, const struct shown_column *shown, enum style style,
                       size_t margin, const char *text)
{
    struct grid_cell cell = { text, style, .is_right = shown->is_number,
                              .keeps_end = keeps_end(shown, text), .margin = margin };
    grid_write_cell(line, cell, shown->width);
}

// Each row as a paragraph for each value.
static void write_records(const struct table *table, const struct terminal *terminal)
{
    size_t widest = 0;
    vec_foreach (column, &table->columns)
        widest = MAX(widest, escaped_width(column->name));
    widest = MIN(widest, terminal->width / 3);
    for (size_t row = 0; row < table->row_count; row++) {
        if (row)
            terminal_newline(terminal);
        const struct value *value = table_row(table, row);
        vec_foreach (column, &table->columns) {
            AUTO(strbuf_deinit) struct strbuf lead = { 0 };
            AUTO(strbuf_deinit) struct strbuf text = { 0 };
            size_t used = escape_to_width(&lead, column->name, widest, false);
            strbuf_printf(&lead, "%*s", (int)(widest - used + GRID_GAP), "");
            table_format_value(column, *value++, &text);
            terminal_paragraph(terminal, STYLE_PLAIN, strbuf_text(&lead), "%s", strbuf_text(&text));
        }
    }
}

static void write_as_grid(const struct table *table, const struct table_layout *layout,
                          const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf alignments = { 0 };
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    AUTO(grid_deinit) struct grid grid = { 0 };
    vec_foreach (shown, layout) {
        strbuf_putc(&alignments, shown->is_number ? 'r' : 'l');
        grid_add(&grid, "%s", shown->column->heading ?: shown->column->name);
    }
    grid_end_row(&grid);
    for (size_t row = 0; row < table->row_count; row++) {
        vec_foreach (shown, layout) {
            table_layout_cell(shown, table_row(table, row), &text);
            grid_add(&grid, "%s", strbuf_text(&text));
        }
        grid_end_row(&grid);
    }
    grid.alignments = strbuf_text(&alignments);
    grid_write(&grid, 0, terminal);
}

void table_write_text(const struct table *table, const struct terminal *terminal)
{
    AUTO(table_layout_deinit) struct table_layout layout = { 0 };
    table_layout_init(&layout, table, table->is_verbatim ? UNLIMITED_WIDTH : terminal->width);
    if (terminal->is_markdown) {
        write_as_grid(table, &layout, terminal);
        return;
    }
    if (terminal->width != UNLIMITED_WIDTH && table->is_verbatim &&
        table_layout_width(&layout) > terminal->width) {
        write_records(table, terminal);
        return;
    }
    struct grid_line line = { terminal, .widest_padding = terminal->width == UNLIMITED_WIDTH
                                                              ? WIDEST_PADDING
                                                              : SIZE_MAX };
    vec_foreach (shown, &layout)
        write_cell(&line, shown, STYLE_BOLD, 0, shown->column->heading ?: shown->column->name);
    terminal_newline(terminal);

    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    for (size_t row = 0; row < table->row_count; row++) {
        const struct value *values = table_row(table, row);
        line.owed = 0;
        vec_foreach (shown, &layout) {
            size_t margin = table_layout_cell(shown, values, &text);
            double share = column_share(shown->column, values[shown->position]);
            write_cell(&line, shown, style_for_share(share), margin, strbuf_text(&text));
        }
        terminal_newline(terminal);
    }
    vec_foreach (remark, &table->remarks.strings)
        terminal_paragraph(terminal, STYLE_PLAIN, "", "%s", *remark);
}

static void describe_basis(const struct table *table, enum basis basis, struct strbuf *footer)
{
    const char *word = basis_name(basis);
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    bool has_others = false;
    vec_foreach (column, &table->columns) {
        if (column->is_detail || !column->basis)
            continue;
        if (column->basis == basis)
            strbuf_join(&names, ", ", column->name);
        else
            has_others = true;
    }
    if (names.count && has_others)
        strbuf_printf(footer, "%c%s: %s. ", word[0] - 'a' + 'A', word + 1, strbuf_text(&names));
    else if (names.count)
        strbuf_printf(footer, "All figures are %s. ", word);
}

void table_write_footer(const struct table *table, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf footer = { 0 };
    if (!table->row_count && !table->omitted_rows)
        strbuf_puts(&footer, "No rows.");
    stored_basis_foreach (basis) {
        if (table->row_count)
            describe_basis(table, basis, &footer);
    }
    if (table->omitted_rows) {
        strbuf_printf(&footer, "%s%s more row%s; --limit 0 shows all.",
                      table->omits_branches ? "At least " : "",
                      figure_count((int64_t)table->omitted_rows).text,
                      text_plural(table->omitted_rows));
    }
    if (footer.count)
        terminal_paragraph(terminal, STYLE_DIM, "", "%s", text_trim((char *)strbuf_text(&footer)));
}
