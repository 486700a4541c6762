#include "present/listing.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "analyze/simulation.h"
#include "base/file.h"
#include "base/text.h"
#include "present/table_text.h"
#include "present/why.h"

#define SHORT_LISTING 100
#define CONTEXT_ROWS 4
#define DEEPEST_DRAWN_LOOP 8

// With fewer columns, a line of source goes above its instructions and not beside them.
#define SIDE_BY_SIDE_WIDTH 100
#define BYTES_WIDTH 22

// A table of an annotation, on its way to becoming one that is fit to read.
struct sheet {
    const struct table *data;
    size_t first_figure;
    bool shows_all;
    struct table shown; // its figures, and then text
};

// The text columns of a sheet of instructions.
enum {
    CELL_ADDRESS,
    CELL_BYTES,
    CELL_CODE,
    CELL_SOURCE,
};

struct code_sheet {
    struct sheet *sheet;
    const struct run *run;
    const struct annotation *annotation;
    int64_t levels; // of loops
    bool has_unicode;
    bool is_side_by_side;
};

static void sheet_deinit(struct sheet *sheet)
{
    table_deinit(&sheet->shown);
}

static size_t figure_count_of(const struct sheet *sheet)
{
    return sheet->data->columns.count - sheet->first_figure;
}

// An inclusive figure says nothing new in a function that neither calls nor inlines what costs.
static bool repeats_previous(const struct table *table, size_t column)
{
    for (size_t row = 0; row < table->row_count; row++) {
        const struct value *values = table_row(table, row);
        if (value_compare(values[column], values[column - 1]) != 0)
            return false;
    }
    return text_starts_with(table->columns.items[column].name, "total_");
}

static void sheet_begin(struct sheet *sheet)
{
    for (size_t i = sheet->first_figure; i < sheet->data->columns.count; i++) {
        struct column column = sheet->data->columns.items[i];
        column.is_brief = true;
        column.is_detail |= repeats_previous(sheet->data, i);
        table_add_column(&sheet->shown, column);
    }
}

static bool has_cost(const struct sheet *sheet, size_t row)
{
    for (size_t i = sheet->first_figure; i < sheet->data->columns.count; i++) {
        if (value_number(table_row(sheet->data, row)[i]) != 0)
            return true;
    }
    return false;
}

static bool is_shown(const struct sheet *sheet, size_t row)
{
    size_t count = sheet->data->row_count;
    if (sheet->shows_all || count <= SHORT_LISTING)
        return true;
    for (size_t near = row - MIN(row, CONTEXT_ROWS); near < MIN(row + CONTEXT_ROWS + 1, count);
         near++) {
        if (has_cost(sheet, near))
            return true;
    }
    return false;
}

// Adds a row with the figures of `data`, which may be NULL, and gives its blank text cells.
static struct value *sheet_add_row(struct sheet *sheet, const struct value *data)
{
    struct value *row = table_add_row(&sheet->shown);
    size_t figures = figure_count_of(sheet);
    if (data)
        memcpy(row, data + sheet->first_figure, figures * sizeof *row);
    for (size_t i = figures; i < sheet->shown.columns.count; i++)
        row[i] = value_text("");
    return row + figures;
}

static struct value sheet_text(struct sheet *sheet, struct strbuf *text)
{
    while (text->count && isspace((unsigned char)text->items[text->count - 1]))
        text->count--;
    struct value value = table_keep(&sheet->shown, value_text(strbuf_text(text)));
    text->count = 0;
    return value;
}

static void add_remarks(struct sheet *sheet, const char *remarks)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    AUTO_FREE char *lines = remarks ? xstrdup(remarks) : NULL;
    for (char *rest = lines; rest;) {
        strbuf_printf(&text, "       ^ compiler: %s", strsep(&rest, "\n"));
        *sheet_add_row(sheet, NULL) = sheet_text(sheet, &text);
    }
}

// Of the files that code was inlined from, only the lines that cost something are of interest.
static bool is_excerpt(const struct sheet *sheet, const struct value *row)
{
    return !sheet->shows_all && row[LINE_FILE].text != table_row(sheet->data, 0)[LINE_FILE].text;
}

static void write_source(const struct annotation *annotation, bool shows_all,
                         const struct terminal *terminal)
{
    AUTO(sheet_deinit) struct sheet sheet = { .data = &annotation->lines, LINE_FIGURES, shows_all };
    sheet_begin(&sheet);
    table_add_column(&sheet.shown, (struct column){ .name = " line  source" });
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    const struct value *last = NULL;
    for (size_t i = 0; i < sheet.data->row_count; i++) {
        const struct value *row = table_row(sheet.data, i);
        if (is_excerpt(&sheet, row) ? !has_cost(&sheet, i) : !is_shown(&sheet, i))
            continue;
        if (!last || last[LINE_FILE].text != row[LINE_FILE].text)
            *sheet_add_row(&sheet, NULL) = value_text(path_base(row[LINE_FILE].text));
        else if (last[LINE_NUMBER].integer + 1 != row[LINE_NUMBER].integer &&
                 !is_excerpt(&sheet, row))
            *sheet_add_row(&sheet, NULL) = value_text("  ...");
        strbuf_printf(&text, "%5" PRId64 "  %s", row[LINE_NUMBER].integer,
                      row[LINE_SOURCE].text ?: "");
        *sheet_add_row(&sheet, row) = sheet_text(&sheet, &text);
        add_remarks(&sheet, row[LINE_REMARKS].text);
        last = row;
    }
    if (last) {
        terminal_newline(terminal);
        table_write_text(&sheet.shown, terminal);
    }
}

// The loop `depth` levels from the outside around an instruction, or 0.
static uint32_t loop_at_depth(const struct run *run, const struct annotation *annotation,
                              size_t row, int64_t depth)
{
    if (row >= annotation->loops.count)
        return 0;
    int64_t own_depth = table_row(&annotation->instructions, row)[INSTRUCTION_LOOP_DEPTH].integer;
    uint32_t loop = own_depth >= depth ? annotation->loops.items[row] : 0;
    for (; own_depth > depth; own_depth--)
        loop = run->loops.items[loop].parent;
    return loop;
}

// One column for each level of nesting, with a bracket around each stretch of a loop. A row that
// `is_lead_in` lies just above the instruction, and has only the loops that pass through it.
static void draw_loops(const struct code_sheet *code, size_t row, bool is_lead_in,
                       struct strbuf *text)
{
    // By whether the loop goes on above, and below.
    static const char *const strokes[2][2][2] = {
        { { "[", "/" }, { "\\", "|" } },
        { { "[", "\u256d" }, { "\u2570", "\u2502" } },
    };
    for (int64_t depth = 1; depth <= code->levels; depth++) {
        uint32_t loop = loop_at_depth(code->run, code->annotation, row, depth);
        bool above = loop == loop_at_depth(code->run, code->annotation, row - 1, depth);
        bool below = loop == loop_at_depth(code->run, code->annotation, row + 1, depth);
        bool is_drawn = loop && (above || !is_lead_in);
        strbuf_puts(text, is_drawn ? strokes[code->has_unicode][above][below || is_lead_in] : " ");
    }
    if (code->levels)
        strbuf_putc(text, ' ');
}

static int64_t loop_levels(const struct table *instructions)
{
    int64_t levels = 0;
    for (size_t row = 0; row < instructions->row_count; row++)
        levels = MAX(levels, table_row(instructions, row)[INSTRUCTION_LOOP_DEPTH].integer);
    return MIN(levels, DEEPEST_DRAWN_LOOP);
}

// Says where an instruction is from, unless the one shown before it is from there too.
static void describe_origin(const struct value *row, const struct value *last, const char *function,
                            struct strbuf *text)
{
    if (!row[INSTRUCTION_LINE].type ||
        (last && last[INSTRUCTION_FILE].text == row[INSTRUCTION_FILE].text &&
         last[INSTRUCTION_LINE].integer == row[INSTRUCTION_LINE].integer))
        return;
    const char *source = row[INSTRUCTION_SOURCE].text ?: "";
    if (!text_equal(row[INSTRUCTION_INLINE].text, function) && row[INSTRUCTION_FILE].text)
        strbuf_printf(text, "%s:", path_base(row[INSTRUCTION_FILE].text));
    strbuf_printf(text, "%" PRId64 "  %s", row[INSTRUCTION_LINE].integer,
                  source + strspn(source, " \t"));
}

static void add_instruction(const struct code_sheet *code, size_t index, const struct value *last)
{
    const struct value *row = table_row(code->sheet->data, index);
    AUTO(strbuf_deinit) struct strbuf origin = { 0 };
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    describe_origin(row, last, code->run->functions.items[code->annotation->function].name,
                    &origin);
    if (origin.count && !code->is_side_by_side) {
        draw_loops(code, index, true, &text);
        strbuf_printf(&text, "# %s", strbuf_text(&origin));
        sheet_add_row(code->sheet, NULL)[CELL_CODE] = sheet_text(code->sheet, &text);
        origin.count = 0;
    }
    struct value *cells = sheet_add_row(code->sheet, row);
    cells[CELL_ADDRESS] = row[INSTRUCTION_ADDRESS];
    cells[CELL_BYTES] = row[INSTRUCTION_BYTES];
    draw_loops(code, index, false, &text);
    strbuf_puts(&text, row[INSTRUCTION_TEXT].text ?: "");
    cells[CELL_CODE] = sheet_text(code->sheet, &text);
    cells[CELL_SOURCE] = sheet_text(code->sheet, &origin);
}

static void write_code(const struct run *run, const struct annotation *annotation,
                       const struct listing_options *options, const struct terminal *terminal)
{
    const struct table *instructions = &annotation->instructions;
    AUTO(sheet_deinit)
    struct sheet sheet = { .data = instructions, INSTRUCTION_FIGURES, options->shows_all };
    const struct column columns[] = {
        [CELL_ADDRESS] = { .name = "address", COLUMN_ADDRESS },
        [CELL_BYTES] = { .name = "bytes", .is_detail = !options->shows_bytes, .is_rigid = true },
        [CELL_CODE] = { .name = "instruction" },
        [CELL_SOURCE] = { .name = "source", .is_optional = true },
    };
    sheet_begin(&sheet);
    array_foreach (column, columns)
        table_add_column(&sheet.shown, *column);

    size_t wide = SIDE_BY_SIDE_WIDTH + (options->shows_bytes ? BYTES_WIDTH : 0);
    struct code_sheet code = { &sheet,
                               run,
                               annotation,
                               loop_levels(instructions),
                               terminal->has_unicode,
                               .is_side_by_side = terminal->width >= wide };
    const struct value *last = NULL;
    for (size_t i = 0; i < instructions->row_count; i++) {
        bool is_wanted = is_shown(&sheet, i);
        if (is_wanted)
            add_instruction(&code, i, last);
        else if (last || i == 0)
            sheet_add_row(&sheet, NULL)[CELL_CODE] = value_text("...");
        last = is_wanted ? table_row(instructions, i) : NULL;
    }
    terminal_newline(terminal);
    table_write_text(&sheet.shown, terminal);
    table_write_footer(&sheet.shown, terminal);
}

static void write_density(const struct annotation *annotation, const struct terminal *terminal)
{
    static const char *const bars[2][9] = {
        { " ", ".", ":", "-", "=", "+", "*", "#", "@" },
        { " ", "\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587", "\u2588" },
    };
    double highest = 0;
    for (size_t i = 0; i < annotation->density_count; i++)
        highest = fmax(highest, annotation->density[i]);
    if (highest <= 0)
        return;
    AUTO(strbuf_deinit) struct strbuf strip = { 0 };
    strbuf_puts(&strip, "density [");
    for (size_t i = 0; i < annotation->density_count; i++) {
        int height = (int)ceil(8 * fmax(annotation->density[i], 0) / highest);
        strbuf_puts(&strip, bars[terminal->has_unicode][height]);
    }
    strbuf_putc(&strip, ']');
    terminal_write_cut(terminal, STYLE_WARM, strbuf_text(&strip), terminal->width, false);
    terminal_newline(terminal);
}

static void write_heading(const struct run *run, const struct annotation *annotation,
                          const struct terminal *terminal)
{
    const struct run_function *function = &run->functions.items[annotation->function];
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_printf(&text, "%s in %s", function->full_name,
                  run_module_name(run, function->module) ?: "-");
    if (function->file)
        strbuf_printf(&text, ", %s", run->files.items[function->file].path);
    if (function->file && function->line)
        strbuf_printf(&text, ":%u", function->line);
    terminal_paragraph(terminal, STYLE_BOLD, "", "%s", strbuf_text(&text));

    text.count = 0;
    for (size_t i = LINE_FIGURES; i < annotation->lines.columns.count; i++) {
        const struct column *column = &annotation->lines.columns.items[i];
        // The totals of windows are of some milliseconds, and say nothing of the function's run.
        bool is_windowed = column->basis == BASIS_WINDOWED;
        if (simulation_is_ingredient(column->name) || (is_windowed && column->is_detail))
            continue;
        strbuf_join(&text, ", ", column->name);
        strbuf_putc(&text, ' ');
        table_format_value(column, column->total, &text);
        if (column->whole > 0)
            strbuf_printf(&text, " (%s)",
                          figure_percent(value_number(column->total) / column->whole).text);
    }
    terminal_paragraph(terminal, STYLE_PLAIN, "", "%s", strbuf_text(&text));
}

void listing_write_text(const struct run *run, const struct annotation *annotation,
                        const struct why_code *why, const struct listing_options *options,
                        const struct terminal *terminal)
{
    write_heading(run, annotation, terminal);
    if (why)
        why_write_code(run, why, terminal);
    write_density(annotation, terminal);
    write_source(annotation, options->shows_all, terminal);
    write_code(run, annotation, options, terminal);
}
