#include "analyze/annotate/function_costs.h"

static void add(struct cost_rows *rows, uint32_t row, struct cost_index *index,
                const struct indexed_stack *stack, bool is_self)
{
    if (rows->counted_until.count <= row)
        vec_resize(&rows->counted_until, (size_t)row + 1);
    if (is_self)
        cost_index_add(index, stack->first, stack->first + stack->own, sums_row(&rows->self, row));
    if (stack->first < rows->counted_until.items[row])
        return;
    rows->counted_until.items[row] = stack->end;
    cost_index_add(index, stack->first, stack->end, sums_row(&rows->inclusive, row));
}

static void charge(struct function_costs *costs, struct cost_index *index,
                   const struct indexed_stack *stack)
{
    bool is_self = stack->own;
    add(&costs->whole, 0, index, stack, is_self);
    add(&costs->by_frame, id_map_position(&costs->frames, stack->frame), index, stack, is_self);
    struct place place = place_of_frame(index->run, stack->frame);
    do {
        struct source_line_id line = { place.file, place.line };
        add(&costs->by_line, line_row_map_position(&costs->lines, line), index, stack, is_self);
        is_self = false;
    } while (place_step_out(index->run, &place));
}

static struct cost_rows rows_of_width(size_t width)
{
    return (struct cost_rows){ .self.width = width, .inclusive.width = width };
}

void function_costs_init(struct function_costs *costs, struct cost_index *index, uint32_t function)
{
    struct cost_rows empty = rows_of_width(index->running.width);
    *costs = (struct function_costs){ .whole = empty, .by_frame = empty, .by_line = empty };
    for (uint32_t i = index->starts[function]; i < index->starts[function + 1]; i++)
        charge(costs, index, &index->stacks[i]);
}

static void cost_rows_deinit(struct cost_rows *rows)
{
    vec_deinit(&rows->self);
    vec_deinit(&rows->inclusive);
    vec_deinit(&rows->counted_until);
}

void function_costs_deinit(struct function_costs *costs)
{
    cost_rows_deinit(&costs->whole);
    cost_rows_deinit(&costs->by_frame);
    cost_rows_deinit(&costs->by_line);
    id_map_deinit(&costs->frames);
    line_row_map_deinit(&costs->lines);
}
