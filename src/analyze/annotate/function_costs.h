// What one compiled function costs, by instruction and by source line.
#pragma once

#include "analyze/annotate/cost_index.h"

struct source_line_id {
    uint32_t file;
    uint32_t line;
};

MAP_TYPE(line_row_map, struct source_line_id, uint32_t);

// Rows of self and inclusive sums. Under recursion, a cost counts once for a row.
struct cost_rows {
    struct sums self;
    struct sums inclusive;
    struct u32_vec counted_until; // by row: the first cell that it has not been charged for
};

struct function_costs {
    struct cost_rows whole; // one row
    struct id_map frames;   // each entry's position is its row
    struct cost_rows by_frame;
    struct line_row_map lines; // likewise
    struct cost_rows by_line;
};

void function_costs_init(struct function_costs *costs, struct cost_index *index, uint32_t function);
void function_costs_deinit(struct function_costs *costs);
