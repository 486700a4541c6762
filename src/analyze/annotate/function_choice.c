#include "analyze/annotate/function_choice.h"

#include "analyze/function_name.h"
#include "base/text.h"

#define CALLEE_WEIGHT 0.1

static void mark_named(const struct run *run, const char *name, bool *is_chosen)
{
    bool has_any = false;
    run_foreach (function, &run->functions) {
        if (function_is_named(function, name))
            has_any = is_chosen[run_id(&run->functions, function)] = true;
    }
    for (uint32_t frame = 1; !has_any && frame < run->frames.count; frame++) {
        struct place place = place_of_frame(run, frame);
        for (; place.inlined; place_step_out(run, &place))
            is_chosen[place.function] |= text_equal(place_function_name(run, &place), name);
    }
}

static int by_cost(const void *left, const void *right, void *context)
{
    const double *costs = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return COMPARE(costs[b], costs[a]) ?: COMPARE(a, b);
}

struct error *choose_functions(struct tally *tally, size_t slot, const char *name,
                               struct u32_vec *functions)
{
    const struct run *run = tally->run;
    AUTO_FREE bool *is_chosen = new_array(bool, run->functions.count);
    if (name) {
        TRY(function_name_resolve(run, name, &name));
        mark_named(run, name, is_chosen);
    }
    for (size_t id = 1; !name && id < run->codes.count; id++)
        is_chosen[run->codes.items[id].function] = true;
    for (uint32_t id = 1; id < run->functions.count; id++) {
        if (is_chosen[id])
            vec_push(functions, id);
    }
    if (!functions->count) {
        return name ? error_new("no instruction of this run is in %s", name)
                    : error_new("this run holds no function's code. Name one with --function NAME");
    }

    AUTO_FREE double *costs = new_array(double, run->functions.count);
    for (size_t cell = 0; cell < tally->cells.count; cell++) {
        uint32_t function = run_stack_frame(run, tally->cells.items[cell].key.stack)->function;
        costs[function] += (double)sums_row(&tally->sums, cell)[slot];
    }
    vec_sort_with(functions, by_cost, costs);
    if (!name)
        functions->count = 1;
    return NULL;
}

// Under recursion, a function gets a cost of its callees once.
static double weigh(struct cost_index *index, size_t slot, uint32_t function)
{
    double self = 0, total = 0;
    uint32_t counted_until = 0;
    for (uint32_t i = index->starts[function]; i < index->starts[function + 1]; i++) {
        const struct indexed_stack *stack = &index->stacks[i];
        if (stack->own)
            self += (double)cost_index_sum(index, stack->first, stack->first + stack->own, slot);
        if (stack->first >= counted_until) {
            total += (double)cost_index_sum(index, stack->first, stack->end, slot);
            counted_until = stack->end;
        }
    }
    return self + (total - self) * CALLEE_WEIGHT;
}

void choose_costliest_functions(struct cost_index *index, size_t slot, size_t count,
                                struct u32_vec *functions)
{
    const struct run *run = index->run;
    AUTO_FREE double *costs = new_array(double, run->functions.count);
    AUTO_FREE bool *has_text = new_array(bool, run->functions.count);
    run_foreach (code, &run->codes)
        has_text[code->function] = true;
    run_foreach (frame, &run->frames)
        has_text[frame->function] |= run->files.items[frame->file].is_user;
    for (uint32_t id = 1; id < run->functions.count; id++) {
        costs[id] = has_text[id] ? weigh(index, slot, id) : 0;
        if (costs[id] > 0)
            vec_push(functions, id);
    }
    vec_sort_with(functions, by_cost, costs);
    functions->count = MIN(functions->count, count);
}
