// Lines up cells of text in columns: every table that people see is printed here.
// A grid needs only its `alignments` to be set. The first row is the heading.
#pragma once

#include "present/terminal.h"

#define GRID_GAP 2

struct grid_cell {
    const char *text;
    enum style style;
    bool ends_row;
    bool is_right;
    bool keeps_end; // if it must be cut
    size_t margin;  // on its left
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

char grid_alignment(const struct grid *grid, size_t column);

void grid_write(const struct grid *grid, size_t indent, const struct terminal *terminal);

// For a table that is too long to hold as cells, and has worked out its own widths.
struct grid_line {
    const struct terminal *terminal;
    size_t widest_padding; // a cell that is wider pushes along only the rest of its own row
    size_t owed;           // spaces, which are written only if something follows them
};

void grid_write_cell(struct grid_line *line, struct grid_cell cell, size_t width);
