#include "analyze/stored_model.h"

#include "model/what_if.h"

#define FIRST_MACHINE 1

void stored_costs_load(const struct run *run, struct cost_table *costs)
{
    run_foreach (row, &run->insn_costs) {
        struct cost_fact fact = { row->form, row->quantity, row->value, row->is_noisy };
        if (row->machine == FIRST_MACHINE)
            cost_table_learn(costs, &fact); // a later version's quantities are passed over
    }
}

MAP_TYPE(weight_map, uint64_t, double);

static const struct run_frame *frame_of(const struct run *run, const struct run_total *total)
{
    return run_stack_frame(run, run->contexts.items[total->context].stack);
}

// Time, where the run has it; else whatever comes first, such as simulated instructions.
static uint32_t weighing_metric(const struct run *run)
{
    return run_find_metric(run, "time") ?: 1;
}

static double weight_at(const void *weights, uint64_t address)
{
    const double *weight = weight_map_find(weights, address);
    return weight ? *weight : 0;
}

struct model_loop *stored_model_create(const struct stored_code *code, uint32_t loop)
{
    const struct run *run = code->run;
    const struct run_loop *row = &run->loops.items[loop];
    uint32_t index = x86_loop_at(code->loops, row->address);
    if (!row->is_innermost || index == X86_NONE || !code->loops->loops.items[index].is_innermost)
        return NULL;

    AUTO(weight_map_deinit) struct weight_map weights = { 0 };
    uint32_t metric = weighing_metric(run);
    run_foreach (total, &run->totals) {
        const struct run_frame *frame = frame_of(run, total);
        if (total->metric == metric && frame->loop == loop)
            *weight_map_get(&weights, frame->address, NULL) += (double)total->amount;
    }
    return model_loop_create(code->loops, index, &(struct model_weights){ weight_at, &weights });
}

static int by_falling_weight(const void *a, const void *b)
{
    return COMPARE(((const struct weight_map_entry *)b)->value,
                   ((const struct weight_map_entry *)a)->value);
}

static void list_forms_of(const struct run *run, uint32_t loop, const struct core_costs *features,
                          struct form_set *forms)
{
    AUTO_PTR(stored_code_destroy)
    struct stored_code *code = stored_code_create(run, run->loops.items[loop].function);
    AUTO_PTR(model_loop_destroy)
    struct model_loop *model = code ? stored_model_create(code, loop) : NULL;
    if (model)
        model_list_forms(model, features, forms);
}

void stored_model_list_forms(const struct run *run, const struct core_costs *features,
                             struct form_set *forms)
{
    AUTO(weight_map_deinit) struct weight_map loops = { 0 };
    uint32_t metric = weighing_metric(run);
    run_foreach (total, &run->totals) {
        uint32_t loop = frame_of(run, total)->loop;
        if (total->metric == metric && run->loops.items[loop].is_innermost)
            *weight_map_get(&loops, loop, NULL) += (double)total->amount;
    }
    vec_sort(&loops, by_falling_weight); // which spoils it for look-ups
    vec_foreach (loop, &loops)
        list_forms_of(run, (uint32_t)loop->key, features, forms);
}
