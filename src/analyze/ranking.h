// The order of a table's rows, and a way to keep the first few of very many without holding them.
// Figures fall and keys rise. Rows that tie are ordered by the other figures, and then the keys.
#pragma once

#include "analyze/table.h"

struct ranking {
    struct table *table;
    struct u32_vec columns; // the one that matters most first
    size_t limit;
    bool is_full; // the table begins with `limit` rows in order, which a new row has to beat
};

// The table has all its columns. With a `limit` of 0, every row is kept.
void ranking_init(struct ranking *ranking, struct table *table, size_t column, size_t limit);
void ranking_deinit(struct ranking *ranking);

// Omits a row unseen, and returns true, if this figure in its first column rules it out.
bool ranking_turns_away(struct ranking *ranking, struct value figure);

// Call it after filling each new row, whose text may be borrowed until then. It omits rows that
// cannot be among the first `limit`. What is left still needs table_sort() and table_limit().
void ranking_judge_last_row(struct ranking *ranking);
