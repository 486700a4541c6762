// Lines up cells of text in columns, for views that are not the table of a query.
// A grid needs only its `alignments` to be set. The first row is the heading.
#pragma once

#include "present/terminal.h"

struct grid_cell {
    const char *text;
    enum style style;
    bool ends_row;
};

struct grid {
    // 'l' or 'r' for each column; the last serves any further ones. An 'L' is cut if room is short.
    const char *alignments;
    enum style style; // of the cells that are added next
    VEC(struct grid_cell) cells;
    struct arena arena;
};

void grid_deinit(struct grid *grid);

void grid_add(struct grid *grid, const char *format, ...) PRINTF_LIKE(2);
void grid_end_row(struct grid *grid);

// Adds a whole row, whose cells are separated by '|'.
void grid_add_heading(struct grid *grid, const char *names);

// Leaves out the heading.
size_t grid_count_rows(const struct grid *grid);

void grid_write(const struct grid *grid, size_t indent, const struct terminal *terminal);
