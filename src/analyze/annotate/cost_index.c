#include "analyze/annotate/cost_index.h"

// Where a stack lies in the depth-first orders, of the cells and of the stacks that have a cost.
struct extent {
    uint32_t own_cells;
    uint32_t cells;  // with those below it
    uint32_t stacks; // likewise; then, the next free number below it
    uint32_t next_cell;
};

static struct extent *measure(const struct tally *tally)
{
    const struct run *run = tally->run;
    struct extent *extents = new_array(struct extent, run->stacks.count);
    vec_foreach (cell, &tally->cells)
        extents[cell->key.stack].own_cells++;
    for (size_t id = run->stacks.count - 1; id > 0; id--) {
        struct extent *extent = &extents[id];
        struct extent *caller = &extents[run->stacks.items[id].caller];
        extent->cells += extent->own_cells;
        extent->stacks += extent->cells > 0;
        caller->cells += extent->cells;
        caller->stacks += extent->stacks;
    }
    return extents;
}

// Each stack gets the next free stretch of its caller's. The caller frees the result.
static struct indexed_stack *order_stacks(const struct run *run, struct extent *extents)
{
    struct indexed_stack *ordered = new_array(struct indexed_stack, extents->stacks);
    extents->stacks = 0;
    extents->next_cell = extents->own_cells;
    for (size_t id = 1; id < run->stacks.count; id++) {
        struct extent *extent = &extents[id];
        struct extent *caller = &extents[run->stacks.items[id].caller];
        if (!extent->cells)
            continue;
        uint32_t number = caller->stacks, first = caller->next_cell;
        ordered[number] = (struct indexed_stack){ run->stacks.items[id].frame, first,
                                                  extent->own_cells, first + extent->cells };
        caller->stacks += extent->stacks;
        caller->next_cell += extent->cells;
        extent->stacks = number + 1;
        extent->next_cell = first + extent->own_cells;
    }
    return ordered;
}

// By now a stack's next cell is the end of its stretch. This uses up the counts of its own.
static void add_up_cells(struct cost_index *index, struct tally *tally, struct extent *extents)
{
    struct sums *running = &index->running;
    sums_row(running, tally->cells.count);
    extents->cells = extents->next_cell;
    for (size_t cell = 0; cell < tally->cells.count; cell++) {
        struct extent *extent = &extents[tally->cells.items[cell].key.stack];
        uint32_t first = extent->next_cell - extent->cells;
        sums_add(running, first + extent->own_cells--, sums_row(&tally->sums, cell));
    }
    for (size_t i = running->width; i < running->count; i++)
        running->items[i] += running->items[i - running->width];
}

static void group_by_function(struct cost_index *index, const struct indexed_stack *ordered,
                              size_t count)
{
    const struct run *run = index->run;
    index->starts = new_array(uint32_t, run->functions.count + 1);
    index->stacks = new_array(struct indexed_stack, count);
    for (size_t i = 0; i < count; i++)
        index->starts[run->frames.items[ordered[i].frame].function]++;
    for (size_t id = 1; id <= run->functions.count; id++)
        index->starts[id] += index->starts[id - 1];
    for (size_t i = count; i-- > 0;)
        index->stacks[--index->starts[run->frames.items[ordered[i].frame].function]] = ordered[i];
}

void cost_index_init(struct cost_index *index, struct tally *tally)
{
    *index = (struct cost_index){ .run = tally->run, .running.width = tally->sums.width };
    AUTO_FREE struct extent *extents = measure(tally);
    AUTO_FREE struct indexed_stack *ordered = order_stacks(index->run, extents);
    add_up_cells(index, tally, extents);
    size_t count = extents->stacks;
    free(take(&extents));
    group_by_function(index, ordered, count);
}

void cost_index_deinit(struct cost_index *index)
{
    vec_deinit(&index->running);
    free(index->stacks);
    free(index->starts);
}
