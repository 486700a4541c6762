// Finds what any function costs at each of its stacks, in a time that goes by their number alone.
//
// A tally's cells are numbered depth first, so those at or below a stack are one stretch, whose sum
// is the difference of two running sums. Under recursion, a stretch lies within an earlier one.
#pragma once

#include "analyze/query/tally.h"

struct indexed_stack {
    uint32_t frame;
    uint32_t first; // cell
    uint32_t own;   // so many cells from there are the stack's own
    uint32_t end;
};

struct cost_index {
    const struct run *run;
    struct sums running;          // by cell: the sum of those before it
    struct indexed_stack *stacks; // with a cost; by function, and then callers before callees
    uint32_t *starts;             // in those, by function; and then where the last ends
};

// The tally must keep stacks. A zeroed index may be deinitialised.
void cost_index_init(struct cost_index *index, struct tally *tally);
void cost_index_deinit(struct cost_index *index);

static inline int64_t cost_index_sum(const struct cost_index *index, uint32_t first, uint32_t end,
                                     size_t slot)
{
    const struct sums *running = &index->running;
    return running->items[end * running->width + slot] -
           running->items[first * running->width + slot];
}

// Adds the cells from `first` up to `end` to a row of sums.
static inline void cost_index_add(const struct cost_index *index, uint32_t first, uint32_t end,
                                  int64_t *sums)
{
    for (size_t slot = 0; slot < index->running.width; slot++)
        sums[slot] += cost_index_sum(index, first, end, slot);
}
