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
static void weigh_functions(struct tally *tally, size_t slot, double *costs)
{
    const struct run *run = tally->run;
    AUTO_FREE size_t *last_cell = new_array(size_t, run->functions.count); // counting from 1
    for (size_t cell = 0; cell < tally->cells.count; cell++) {
        double cost = (double)sums_row(&tally->sums, cell)[slot];
        uint32_t innermost = tally->cells.items[cell].key.stack;
        for (uint32_t stack = innermost; stack; stack = run->stacks.items[stack].caller) {
            uint32_t function = run_stack_frame(run, stack)->function;
            if (last_cell[function] != cell + 1)
                costs[function] += stack == innermost ? cost : cost * CALLEE_WEIGHT;
            last_cell[function] = cell + 1;
        }
    }
}

void choose_costliest_functions(struct tally *tally, size_t slot, size_t count,
                                struct u32_vec *functions)
{
    const struct run *run = tally->run;
    AUTO_FREE double *costs = new_array(double, run->functions.count);
    AUTO_FREE bool *has_text = new_array(bool, run->functions.count);
    weigh_functions(tally, slot, costs);
    run_foreach (code, &run->codes)
        has_text[code->function] = true;
    run_foreach (frame, &run->frames)
        has_text[frame->function] |= run->files.items[frame->file].is_user;
    for (uint32_t id = 1; id < run->functions.count; id++) {
        if (has_text[id] && costs[id] > 0)
            vec_push(functions, id);
    }
    vec_sort_with(functions, by_cost, costs);
    functions->count = MIN(functions->count, count);
}
