#include "present/table_text.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "present/escape.h"

#define GAP 2
#define NARROWEST_KEY 12
#define SHARE_WIDTH 7
#define DEEPEST_INDENT 24

struct shown_column {
    const struct column *column;
    size_t position;
    size_t width;
    int depth_position; // of the column that says how far to indent this one, or -1
    bool is_number;
    bool shows_base_names;
};

VEC_TYPE(layout, struct shown_column);

void table_format_value(const struct column *column, struct value value, struct strbuf *text)
{
    if (value.type == VALUE_NONE)
        strbuf_puts(text, "-");
    else if (value.type == VALUE_TEXT)
        strbuf_puts(text, value.text);
    else if (column->kind == COLUMN_SECONDS)
        strbuf_puts(text, figure_seconds(value_number(value)).text);
    else if (column->kind == COLUMN_CHANGE)
        strbuf_printf(text, "%+.1f%%", 100 * value_number(value));
    else if (value.type == VALUE_REAL)
        strbuf_printf(text, column_is_figure(column) ? "%.4g" : "%.10g", value.real);
    else if (column->kind == COLUMN_ADDRESS)
        strbuf_printf(text, "0x%" PRIx64, value.integer);
    else if (column_is_figure(column))
        strbuf_puts(text, figure_count(value.integer).text);
    else
        strbuf_printf(text, "%" PRId64, value.integer);
}

static double share_of(const struct column *column, struct value value)
{
    return column->whole > 0 ? value_number(value) / column->whole : 0;
}

static void indent(const struct shown_column *shown, const struct value *row, struct strbuf *text)
{
    int depth = shown->depth_position < 0 ? 0 : (int)row[shown->depth_position].integer;
    strbuf_printf(text, "%*s", MIN(depth, DEEPEST_INDENT) * 2, "");
    if (depth > DEEPEST_INDENT)
        strbuf_printf(text, "[%d] ", depth);
}

static void format_cell(const struct shown_column *shown, const struct value *row,
                        struct strbuf *text)
{
    struct value value = row[shown->position];
    text->count = 0;
    indent(shown, row, text);
    if (shown->shows_base_names && value.type == VALUE_TEXT)
        value.text = path_base(value.text);
    const struct column *column = shown->column;
    struct figure share = figure_percent(share_of(column, value));
    if (column->is_brief && value_number(value) == 0)
        return;
    if (column->is_brief && column->kind == COLUMN_SECONDS && column->whole > 0)
        strbuf_puts(text, share.text);
    else
        table_format_value(column, value, text);
    if (!column->is_brief && column->whole > 0)
        strbuf_printf(text, "%*s", SHARE_WIDTH, value.type ? share.text : "");
}

static bool base_names_suffice(const struct table *table, size_t position)
{
    AUTO(strset_deinit) struct strset paths = { 0 };
    AUTO(strset_deinit) struct strset names = { 0 };
    for (size_t row = 0; row < table->row_count; row++) {
        struct value value = table_row(table, row)[position];
        if (value.type == VALUE_TEXT) {
            strset_add(&paths, value.text, NULL);
            strset_add(&names, path_base(value.text), NULL);
        }
    }
    return paths.strings.count == names.strings.count;
}

// Returns whether any row has a value in the column.
static bool measure(const struct table *table, struct shown_column *shown)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    bool has_number = false;
    bool has_text = false;
    shown->width = escaped_width(shown->column->name);
    for (size_t row = 0; row < table->row_count; row++) {
        const struct value *values = table_row(table, row);
        format_cell(shown, values, &text);
        shown->width = MAX(shown->width, escaped_width(strbuf_text(&text)));
        uint64_t type = values[shown->position].type;
        has_number |= type == VALUE_INTEGER || type == VALUE_REAL;
        has_text |= type == VALUE_TEXT && text.count;
    }
    shown->is_number =
        column_is_figure(shown->column) || (has_number && !has_text && shown->depth_position < 0);
    return has_number || has_text;
}

static void add_columns(const struct table *table, bool figures, struct layout *layout)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column *column = &table->columns.items[i];
        if (column_is_figure(column) != figures || column->is_detail ||
            column->kind == COLUMN_DEPTH)
            continue;
        struct shown_column shown = {
            .column = column,
            .position = i,
            .depth_position = i && column[-1].kind == COLUMN_DEPTH ? (int)i - 1 : -1,
            .shows_base_names = text_equal(column->name, "file") && base_names_suffice(table, i),
        };
        if (measure(table, &shown) || !text_ends_with(column->name, "source"))
            vec_push(layout, shown);
    }
}

static size_t total_width(const struct layout *layout)
{
    size_t width = 0;
    vec_foreach (shown, layout)
        width += (width ? GAP : 0) + shown->width;
    return width;
}

static bool narrow_widest_key(struct layout *layout, size_t narrowest)
{
    struct shown_column *widest = NULL;
    vec_foreach (shown, layout) {
        if (!shown->is_number && shown->width > (widest ? widest->width : narrowest))
            widest = shown;
    }
    if (widest)
        widest->width -= 1 + (widest->width - narrowest) / 64;
    return widest;
}

// The count of samples goes first, since the time says the same; then figures from the right.
static bool drop_a_figure(struct layout *layout)
{
    size_t figures = 0;
    while (figures < layout->count && column_is_figure(layout->items[figures].column))
        figures++;
    if (figures < 2)
        return false;
    size_t at = text_equal(layout->items[0].column->name, "samples") ? 0 : figures - 1;
    layout->count--;
    memmove(&layout->items[at], &layout->items[at + 1],
            (layout->count - at) * sizeof *layout->items);
    return true;
}

// Numbers are never cut.
static void fit(struct layout *layout, size_t width)
{
    while (total_width(layout) > width) {
        if (!narrow_widest_key(layout, NARROWEST_KEY) && !drop_a_figure(layout) &&
            !narrow_widest_key(layout, 1))
            return;
    }
}

static void write_cell(const struct layout *layout, const struct shown_column *shown,
                       enum style style, const char *text, const struct terminal *terminal)
{
    if (shown->is_number)
        terminal_space(terminal, shown->width - MIN(escaped_width(text), shown->width));
    bool keeps_end = shown->column->kind == COLUMN_PATH && shown->depth_position < 0;
    size_t used = terminal_write_cut(terminal, style, text, shown->width, keeps_end);
    if (shown == vec_last(layout))
        terminal_newline(terminal);
    else
        terminal_space(terminal, GAP + (shown->is_number ? 0 : shown->width - used));
}

void table_write_text(const struct table *table, const struct terminal *terminal)
{
    AUTO_VEC struct layout layout = { 0 };
    add_columns(table, true, &layout);
    add_columns(table, false, &layout);
    if (terminal->width != UNLIMITED_WIDTH)
        fit(&layout, terminal->width);

    vec_foreach (shown, &layout)
        write_cell(&layout, shown, STYLE_BOLD, shown->column->name, terminal);
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    for (size_t row = 0; row < table->row_count; row++) {
        const struct value *values = table_row(table, row);
        vec_foreach (shown, &layout) {
            format_cell(shown, values, &text);
            enum style style = style_for_share(share_of(shown->column, values[shown->position]));
            write_cell(&layout, shown, style, strbuf_text(&text), terminal);
        }
    }
}

static void describe_basis(const struct table *table, const char *basis, struct strbuf *footer)
{
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    vec_foreach (column, &table->columns) {
        if (!column->is_detail && text_equal(column->basis, basis))
            strbuf_join(&names, ", ", column->name);
    }
    if (names.count)
        strbuf_printf(footer, "%c%s: %s. ", basis[0] - 'a' + 'A', basis + 1, strbuf_text(&names));
}

void table_write_footer(const struct table *table, const struct terminal *terminal)
{
    static const char *const bases[] = { "measured", "simulated", "modelled" };
    AUTO(strbuf_deinit) struct strbuf footer = { 0 };
    if (!table->row_count && !table->omitted_rows)
        strbuf_puts(&footer, "No rows. ");
    array_foreach (basis, bases)
        describe_basis(table, *basis, &footer);
    if (table->omitted_rows) {
        strbuf_printf(&footer, "%s more row%s; --limit 0 shows all.",
                      figure_count((int64_t)table->omitted_rows).text,
                      text_plural(table->omitted_rows));
    }
    if (footer.count)
        terminal_paragraph(terminal, STYLE_DIM, "", "%s", text_trim((char *)strbuf_text(&footer)));
}
