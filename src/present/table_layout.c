#include "present/table_layout.h"

#include "base/file.h"
#include "base/text.h"
#include "present/escape.h"
#include "present/table_text.h"

#define SHARE_WIDTH 7
#define DEEPEST_INDENT 24 // levels

// The widths to which keys are narrowed, each before something else is given up.
#define AMPLE_KEY 40
#define FAIR_KEY 24
#define LEAST_KEY 12

double column_share(const struct column *column, struct value value)
{
    return column->whole > 0 ? value_number(value) / column->whole : 0;
}

// In a column that is too narrow, levels are half as far apart and stop halfway across.
static size_t indent(const struct shown_column *shown, const struct value *row, struct strbuf *text)
{
    if (shown->depth_position < 0)
        return 0;
    size_t depth = (size_t)row[shown->depth_position].integer;
    bool is_narrowed = shown->width < shown->full_width;
    size_t deepest = is_narrowed ? shown->width / 2 : DEEPEST_INDENT;
    if (depth > deepest)
        strbuf_printf(text, "[%zu] ", depth);
    return MIN(depth, deepest) * (is_narrowed ? 1 : 2);
}

static void format_figure(const struct shown_column *shown, struct value value, struct strbuf *text)
{
    const struct column *column = shown->column;
    struct figure share = figure_percent(column_share(column, value));
    if (column->is_brief && value_number(value) == 0)
        return;
    if (shown->shows_share_alone && value.type) {
        strbuf_puts(text, share.text);
        return;
    }
    table_format_value(column, value, text);
    if (column->whole > 0 && !column->is_brief && !shown->shows_share_alone)
        strbuf_printf(text, "%*s", SHARE_WIDTH, value.type ? share.text : "");
}

size_t table_layout_cell(const struct shown_column *shown, const struct value *row,
                         struct strbuf *text)
{
    struct value value = row[shown->position];
    text->count = 0;
    size_t margin = indent(shown, row, text);
    if (value.type != VALUE_TEXT)
        format_figure(shown, value, text);
    else if (shown->shows_base_names)
        strbuf_puts(text, path_base(value.text));
    else if (shown->names.stem_of.count &&
             margin + text->count + escaped_width(value.text) > shown->width)
        name_list_shorten(&shown->names, value.text,
                          shown->width - MIN(shown->width, margin + text->count), text);
    else
        strbuf_puts(text, value.text);
    return margin;
}

static bool base_names_suffice(const struct table *table, size_t position)
{
    const struct column *column = &table->columns.items[position];
    if (column->kind != COLUMN_PATH || !text_ends_with(column->name, "file"))
        return false;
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
    size_t width = escaped_width(shown->column->heading ?: shown->column->name);
    for (size_t row = 0; row < table->row_count; row++) {
        const struct value *values = table_row(table, row);
        size_t margin = table_layout_cell(shown, values, &text);
        size_t cell_width = margin + escaped_width(strbuf_text(&text));
        width = MAX(width, cell_width);
        uint64_t type = values[shown->position].type;
        has_number |= type == VALUE_INTEGER || type == VALUE_REAL;
        has_text |= type == VALUE_TEXT && text.count;
    }
    shown->width = shown->full_width = width;
    shown->is_number =
        column_is_figure(shown->column) || (has_number && !has_text && shown->depth_position < 0);
    return has_number || has_text;
}

// A depth is that of the next column that people see.
static int find_depth(const struct table *table, size_t position)
{
    while (position && table->columns.items[position - 1].is_detail)
        position--;
    bool is_indented = position && table->columns.items[position - 1].kind == COLUMN_DEPTH;
    return is_indented ? (int)position - 1 : -1;
}

static void add_columns(const struct table *table, bool figures, struct table_layout *layout)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column *column = &table->columns.items[i];
        if (column_is_figure(column) != figures || column->is_detail ||
            column->kind == COLUMN_DEPTH)
            continue;
        struct shown_column shown = {
            .column = column,
            .position = i,
            .depth_position = find_depth(table, i),
            .shows_base_names = base_names_suffice(table, i),
            .shows_share_alone =
                column->is_brief && column->kind == COLUMN_SECONDS && column->whole > 0,
        };
        if (measure(table, &shown) || !column->is_optional)
            vec_push(layout, shown);
    }
}

size_t table_layout_width(const struct table_layout *layout)
{
    size_t width = 0;
    vec_foreach (shown, layout)
        width += (width ? GRID_GAP : 0) + shown->width;
    return width;
}

static bool narrow_widest_key(struct table_layout *layout, size_t narrowest)
{
    struct shown_column *widest = NULL;
    vec_foreach (shown, layout) {
        bool may_be_cut = !shown->is_number && (!shown->column->is_rigid || narrowest < LEAST_KEY);
        if (may_be_cut && shown->width > (widest ? widest->width : narrowest))
            widest = shown;
    }
    if (widest)
        widest->width -= 1 + (widest->width - narrowest) / 64;
    return widest;
}

static size_t figure_columns(const struct table_layout *layout)
{
    size_t count = 0;
    while (count < layout->count && column_is_figure(layout->items[count].column))
        count++;
    return count;
}

static void drop_column(struct table_layout *layout, size_t at)
{
    layout->count--;
    memmove(&layout->items[at], &layout->items[at + 1],
            (layout->count - at) * sizeof *layout->items);
}

// The metric that was sampled says the same.
static bool drop_samples(struct table_layout *layout)
{
    if (figure_columns(layout) < 2 || !text_equal(layout->items[0].column->name, "samples"))
        return false;
    drop_column(layout, 0);
    return true;
}

// The first figure keeps its amount.
static bool drop_last_amount(const struct table *table, struct table_layout *layout)
{
    for (size_t at = figure_columns(layout); at-- > 1;) {
        struct shown_column *shown = &layout->items[at];
        if (shown->column->whole > 0 && !shown->shows_share_alone) {
            shown->shows_share_alone = true;
            measure(table, shown);
            return true;
        }
    }
    return false;
}

static bool drop_last_figure(struct table_layout *layout)
{
    size_t figures = figure_columns(layout);
    if (figures > 1)
        drop_column(layout, figures - 1);
    return figures > 1;
}

// Gives up what is missed least.
static bool give_way(const struct table *table, struct table_layout *layout)
{
    return narrow_widest_key(layout, AMPLE_KEY) || drop_samples(layout) ||
           narrow_widest_key(layout, FAIR_KEY) || drop_last_amount(table, layout) ||
           narrow_widest_key(layout, LEAST_KEY) || drop_last_figure(layout) ||
           narrow_widest_key(layout, 1);
}

// Dropping a column may have freed more than was needed.
static void widen_keys(struct table_layout *layout, size_t width)
{
    while (table_layout_width(layout) < width) {
        struct shown_column *narrowest = NULL;
        vec_foreach (shown, layout) {
            if (shown->width < shown->full_width && (!narrowest || shown->width < narrowest->width))
                narrowest = shown;
        }
        if (!narrowest)
            return;
        narrowest->width++;
    }
}

static void list_names(const struct table *table, struct shown_column *shown)
{
    for (size_t row = 0; row < table->row_count; row++) {
        struct value value = table_row(table, row)[shown->position];
        if (value.type == VALUE_TEXT)
            name_list_add(&shown->names, value.text);
    }
}

void table_layout_init(struct table_layout *layout, const struct table *table, size_t width)
{
    add_columns(table, true, layout);
    add_columns(table, false, layout);
    if (width == UNLIMITED_WIDTH)
        return;
    while (table_layout_width(layout) > width && give_way(table, layout))
        continue;
    widen_keys(layout, width);
    vec_foreach (shown, layout) {
        if (shown->column->kind == COLUMN_FUNCTION && shown->width < shown->full_width)
            list_names(table, shown);
    }
}

void table_layout_deinit(struct table_layout *layout)
{
    vec_foreach (shown, layout)
        name_list_deinit(&shown->names);
    vec_deinit(layout);
}
