#include "analyze/query/call_costs.h"

struct walk {
    struct call_costs *costs;
    uint32_t calls_metric;
    uint32_t *last_cell; // by function: the last cell that reached it, counting from 1
    struct u32_vec frames;
};

static uint32_t position_of(struct call_costs *costs, uint32_t frame, uint32_t callee)
{
    uint32_t position = call_site_map_position(&costs->sites, (struct call_site){ frame, callee });
    sums_row(&costs->sums, position);
    return position;
}

static void charge_cell(struct walk *walk, uint32_t cell, uint32_t stack, const int64_t *amounts)
{
    struct call_costs *costs = walk->costs;
    const struct run *run = costs->run;
    walk->frames.count = 0;
    for (uint32_t id = stack; id; id = run->stacks.items[id].caller)
        vec_push(&walk->frames, run->stacks.items[id].frame);

    uint32_t caller = 0;
    while (walk->frames.count) {
        uint32_t frame = vec_pop(&walk->frames);
        uint32_t function = run->frames.items[frame].function;
        bool is_outermost = walk->last_cell[function] != cell + 1;
        walk->last_cell[function] = cell + 1;
        uint32_t call = caller ? position_of(costs, caller, function) : 0;
        if (caller && is_outermost)
            sums_add(&costs->sums, call, amounts);
        if (caller && !walk->frames.count && walk->calls_metric)
            costs->sites.items[call].value += (uint64_t)amounts[walk->calls_metric];
        caller = frame;
    }
    sums_add(&costs->sums, position_of(costs, caller, 0), amounts);
    sums_add(&costs->total, 0, amounts);
}

static int compare_sites(const void *left, const void *right, void *context)
{
    const struct call_costs *costs = context;
    struct call_site a = costs->sites.items[*(const uint32_t *)left].key;
    struct call_site b = costs->sites.items[*(const uint32_t *)right].key;
    const struct run_frame *at_a = &costs->run->frames.items[a.frame];
    const struct run_frame *at_b = &costs->run->frames.items[b.frame];
    int order = COMPARE(at_a->function, at_b->function);
    order = order ?: COMPARE(at_a->file, at_b->file);
    order = order ?: COMPARE(at_a->line, at_b->line);
    order = order ?: COMPARE(at_a->address, at_b->address);
    return order ?: COMPARE(a.callee, b.callee);
}

void call_costs_init(struct call_costs *costs, const struct tally *tally)
{
    const struct run *run = tally->run;
    size_t width = tally->sums.width;
    *costs = (struct call_costs){ run, .sums.width = width, .total.width = width };
    sums_row(&costs->total, 0);
    struct walk walk = { costs, run_find_metric(run, "calls"),
                         .last_cell = new_array(uint32_t, run->functions.count) };
    for (uint32_t cell = 0; cell < tally->cells.count; cell++)
        charge_cell(&walk, cell, tally->cells.items[cell].key.stack,
                    &tally->sums.items[cell * width]);
    free(walk.last_cell);
    vec_deinit(&walk.frames);

    for (uint32_t position = 0; position < costs->sites.count; position++)
        vec_push(&costs->order, position);
    if (costs->order.count)
        qsort_r(costs->order.items, costs->order.count, sizeof(uint32_t), compare_sites, costs);
}

void call_costs_deinit(struct call_costs *costs)
{
    call_site_map_deinit(&costs->sites);
    vec_deinit(&costs->sums);
    vec_deinit(&costs->total);
    vec_deinit(&costs->order);
}
