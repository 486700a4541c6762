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

double *stored_model_weigh(const struct run *run)
{
    double *frame_weights = new_array(double, run->frames.count);
    uint32_t metric = weighing_metric(run);
    run_foreach (total, &run->totals) {
        if (total->metric == metric)
            frame_weights[run_id(&run->frames, frame_of(run, total))] += (double)total->amount;
    }
    return frame_weights;
}

struct model_loop *stored_model_create_weighed(const struct stored_code *code, uint32_t loop,
                                               const double *frame_weights)
{
    const struct run *run = code->run;
    const struct run_loop *row = &run->loops.items[loop];
    uint32_t index = x86_loop_at(code->loops, row->address);
    if (!row->is_innermost || index == X86_NONE || !code->loops->loops.items[index].is_innermost)
        return NULL;

    AUTO(weight_map_deinit) struct weight_map weights = { 0 };
    vec_foreach (id, &code->frames) {
        if (run->frames.items[*id].loop == loop)
            *weight_map_get(&weights, run->frames.items[*id].address, NULL) += frame_weights[*id];
    }
    return model_loop_create(code->loops, index, &(struct model_weights){ weight_at, &weights });
}

struct model_loop *stored_model_create(const struct stored_code *code, uint32_t loop)
{
    AUTO_FREE double *frame_weights = stored_model_weigh(code->run);
    return stored_model_create_weighed(code, loop, frame_weights);
}

static int by_falling_weight(const void *a, const void *b)
{
    return COMPARE(((const struct weight_map_entry *)b)->value,
                   ((const struct weight_map_entry *)a)->value);
}

static void list_forms_of(const struct run *run, uint32_t loop, const double *frame_weights,
                          const struct core_costs *features, struct form_set *forms)
{
    AUTO_PTR(stored_code_destroy)
    struct stored_code *code = stored_code_create(run, run->loops.items[loop].function);
    AUTO_PTR(model_loop_destroy)
    struct model_loop *model = code ? stored_model_create_weighed(code, loop, frame_weights) : NULL;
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
    AUTO_FREE double *frame_weights = stored_model_weigh(run);
    vec_foreach (loop, &loops)
        list_forms_of(run, (uint32_t)loop->key, frame_weights, features, forms);
}
