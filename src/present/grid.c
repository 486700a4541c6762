#include "present/grid.h"

#include "present/escape.h"
#include "present/markdown.h"

#define NARROWEST_CUT 12

VEC_TYPE(width_vec, size_t);

void grid_deinit(struct grid *grid)
{
    vec_deinit(&grid->cells);
    arena_deinit(&grid->arena);
}

void grid_add(struct grid *grid, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    vec_push(&grid->cells,
             (struct grid_cell){ arena_strdup(&grid->arena, text), .style = grid->style });
}

void grid_end_row(struct grid *grid)
{
    vec_last(&grid->cells)->ends_row = true;
}

void grid_add_heading(struct grid *grid, const char *names)
{
    AUTO_FREE char *copy = xstrdup(names);
    for (char *rest = copy; rest;)
        grid_add(grid, "%s", strsep(&rest, "|"));
    grid_end_row(grid);
}

size_t grid_count_rows(const struct grid *grid)
{
    size_t rows = 0;
    vec_foreach (cell, &grid->cells)
        rows += cell->ends_row;
    return rows ? rows - 1 : 0;
}

char grid_alignment(const struct grid *grid, size_t column)
{
    return grid->alignments[MIN(column, strlen(grid->alignments) - 1)];
}

static void measure(const struct grid *grid, struct width_vec *widths)
{
    size_t column = 0;
    vec_foreach (cell, &grid->cells) {
        if (column == widths->count)
            vec_push(widths, 0);
        widths->items[column] = MAX(widths->items[column], escaped_width(cell->text));
        column = cell->ends_row ? 0 : column + 1;
    }
}

static void fit(const struct grid *grid, struct width_vec *widths, size_t room)
{
    size_t total = 0;
    vec_foreach (width, widths)
        total += *width + (total ? GRID_GAP : 0);
    for (; total > room; total--) {
        size_t *widest = NULL;
        for (size_t column = 0; column < widths->count; column++) {
            size_t *width = &widths->items[column];
            if (grid_alignment(grid, column) == 'L' && *width > (widest ? *widest : NARROWEST_CUT))
                widest = width;
        }
        if (!widest)
            return;
        --*widest;
    }
}

void grid_write_cell(struct grid_line *line, struct grid_cell cell, size_t width)
{
    const struct terminal *terminal = line->terminal;
    size_t margin = cell.is_right ? width - MIN(escaped_width(cell.text), width) : cell.margin;
    size_t used = 0;
    if (cell.text[0]) {
        terminal_space(terminal, line->owed + margin);
        line->owed = 0;
        used = margin +
               terminal_write_cut(terminal, cell.style, cell.text, width - margin, cell.keeps_end);
    }
    size_t padded = MIN(width, line->widest_padding);
    line->owed += padded - MIN(used, padded) + GRID_GAP;
}

void grid_write(const struct grid *grid, size_t indent, const struct terminal *terminal)
{
    if (terminal->is_markdown) {
        markdown_table(terminal->stream, grid);
        return;
    }
    AUTO_VEC struct width_vec widths = { 0 };
    measure(grid, &widths);
    fit(grid, &widths, terminal->width - indent);

    struct grid_line line = { terminal, SIZE_MAX, indent };
    bool is_heading = true;
    size_t column = 0;
    vec_foreach (stored, &grid->cells) {
        struct grid_cell cell = *stored;
        cell.style = is_heading ? STYLE_BOLD : cell.style;
        cell.is_right = grid_alignment(grid, column) == 'r';
        grid_write_cell(&line, cell, widths.items[column++]);
        if (cell.ends_row) {
            terminal_newline(terminal);
            is_heading = false;
            column = 0;
            line.owed = indent;
        }
    }
}
