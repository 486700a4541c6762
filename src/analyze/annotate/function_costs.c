#include "analyze/annotate/function_costs.h"

struct charge {
    uint32_t cell;
    const int64_t *amounts;
};

static void add(struct cost_rows *rows, uint32_t row, struct charge charge, bool is_self)
{
    if (rows->last_cell.count <= row)
        vec_resize(&rows->last_cell, (size_t)row + 1);
    if (rows->last_cell.items[row] == charge.cell + 1)
        return;
    rows->last_cell.items[row] = charge.cell + 1;
    sums_add(&rows->inclusive, row, charge.amounts);
    if (is_self)
        sums_add(&rows->self, row, charge.amounts);
}

static void charge_frame(struct function_costs *costs, const struct run *run, uint32_t frame,
                         struct charge charge, bool is_self)
{
    add(&costs->whole, 0, charge, is_self);
    add(&costs->by_frame, id_map_position(&costs->frames, frame), charge, is_self);
    struct place place = place_of_frame(run, frame);
    do {
        struct source_line_id line = { place.file, place.line };
        add(&costs->by_line, line_row_map_position(&costs->lines, line), charge, is_self);
        is_self = false;
    } while (place_step_out(run, &place));
}

static struct cost_rows rows_of_width(size_t width)
{
    return (struct cost_rows){ .self.width = width, .inclusive.width = width };
}

void function_costs_init(struct function_costs *costs, struct tally *tally, uint32_t function)
{
    const struct run *run = tally->run;
    struct cost_rows empty = rows_of_width(tally->sums.width);
    *costs = (struct function_costs){ .whole = empty, .by_frame = empty, .by_line = empty };

    // For each stack, the innermost of it and its callers that is in the function.
    AUTO_FREE uint32_t *nearest = new_array(uint32_t, run->stacks.count);
    for (uint32_t id = 1; id < run->stacks.count; id++) {
        bool is_inside = run_stack_frame(run, id)->function == function;
        nearest[id] = is_inside ? id : nearest[run->stacks.items[id].caller];
    }
    for (uint32_t cell = 0; cell < tally->cells.count; cell++) {
        uint32_t leaf = tally->cells.items[cell].key.stack;
        struct charge charge = { cell, sums_row(&tally->sums, cell) };
        for (uint32_t id = nearest[leaf]; id; id = nearest[run->stacks.items[id].caller])
            charge_frame(costs, run, run->stacks.items[id].frame, charge, id == leaf);
    }
}

static void cost_rows_deinit(struct cost_rows *rows)
{
    vec_deinit(&rows->self);
    vec_deinit(&rows->inclusive);
    vec_deinit(&rows->last_cell);
}

void function_costs_deinit(struct function_costs *costs)
{
    cost_rows_deinit(&costs->whole);
    cost_rows_deinit(&costs->by_frame);
    cost_rows_deinit(&costs->by_line);
    id_map_deinit(&costs->frames);
    line_row_map_deinit(&costs->lines);
}
