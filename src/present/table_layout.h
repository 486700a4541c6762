// Which of a table's columns are shown as text, how wide, and what each cell says.
// For table_text.c alone.
#pragma once

#include "analyze/table.h"
#include "base/name_fit.h"
#include "present/grid.h"

struct shown_column {
    const struct column *column;
    size_t position;
    size_t width;
    size_t full_width;  // that which would leave every cell whole
    int depth_position; // of the column that says how far to indent this one, or -1
    bool is_number;
    bool shows_base_names;
    bool shows_share_alone;
    struct name_list names; // of its functions, if some do not fit
};

VEC_TYPE(table_layout, struct shown_column);

// Figures come first, and then the keys. Numbers are never cut: what does not fit is left out.
void table_layout_init(struct table_layout *layout, const struct table *table, size_t width);
void table_layout_deinit(struct table_layout *layout);

size_t table_layout_width(const struct table_layout *layout);

// Replaces `text` with a cell's, and gives how far to indent it.
size_t table_layout_cell(const struct shown_column *shown, const struct value *row,
                         struct strbuf *text);

// A figure's share of the whole run, or 0 if it has none.
double column_share(const struct column *column, struct value value);
