#include "present/grid.h"

#include "present/escape.h"

#define GAP 2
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
             (struct grid_cell){ arena_strdup(&grid->arena, text), grid->style, false });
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

static char alignment_of(const struct grid *grid, size_t column)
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
        total += *width + (total ? GAP : 0);
    for (; total > room; total--) {
        size_t *widest = NULL;
        for (size_t column = 0; column < widths->count; column++) {
            size_t *width = &widths->items[column];
            if (alignment_of(grid, column) == 'L' && *width > (widest ? *widest : NARROWEST_CUT))
                widest = width;
        }
        if (!widest)
            return;
        --*widest;
    }
}

void grid_write(const struct grid *grid, size_t indent, const struct terminal *terminal)
{
    AUTO_VEC struct width_vec widths = { 0 };
    measure(grid, &widths);
    fit(grid, &widths, terminal->width - indent);

    bool is_heading = true;
    size_t column = 0;
    size_t spaces = indent; // owed, and written only if something follows them
    vec_foreach (cell, &grid->cells) {
        size_t width = widths.items[column];
        size_t padding = width - MIN(escaped_width(cell->text), width);
        bool is_right = alignment_of(grid, column) == 'r';
        spaces += is_right ? padding : 0;
        if (cell->text[0]) {
            terminal_space(terminal, spaces);
            terminal_write_cut(terminal, is_heading ? STYLE_BOLD : cell->style, cell->text, width,
                               false);
            spaces = 0;
        }
        spaces += GAP + (is_right ? 0 : padding);
        column++;
        if (cell->ends_row) {
            terminal_newline(terminal);
            is_heading = false;
            column = 0;
            spaces = indent;
        }
    }
}
