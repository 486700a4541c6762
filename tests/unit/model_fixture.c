#include "model_fixture.h"

#include "x86/operands.h"

#define LOAD_LATENCY 5

// Sets the units, and gives the latency.
static double price_operation(const struct x86_traits *traits, struct form_cost *cost)
{
    enum x86_operation operation = traits->operation;
    if (operation == X86_OP_MOVE)
        return 0;
    if (operation == X86_OP_DIVIDE && !traits->is_float) {
        cost->units[UNIT_INTEGER_DIVIDER] = 10;
        return 20;
    }
    if (operation == X86_OP_DIVIDE || operation == X86_OP_SQRT) {
        cost->units[UNIT_FLOAT_DIVIDER] = traits->element_bytes;
        return 2 * traits->element_bytes;
    }
    if (operation == X86_OP_MULTIPLY || operation == X86_OP_FMA) {
        cost->units[traits->is_float ? UNIT_FLOAT_MULTIPLY : UNIT_INTEGER_MULTIPLY] =
            traits->is_float ? 0.5 : 1;
        return traits->is_float ? 4 : 3;
    }
    if (traits->is_float && operation != X86_OP_OTHER && operation != X86_OP_SHUFFLE) {
        cost->units[UNIT_FLOAT_ADD] = 1;
        return 3;
    }
    cost->units[UNIT_INTEGER] = 0.25;
    return 1;
}

static void price(const struct insn_form *form, struct cost_table *costs)
{
    struct x86_insn insn;
    assert_true(x86_decode(form->example, form->length, 0, &insn));
    struct x86_traits traits = x86_traits_of(&insn);
    if (traits.is_x87 || traits.is_call)
        return;
    struct form_cost *cost = cost_table_get(costs, form->name);
    cost->slots = 1;
    cost->units[UNIT_LOAD] = traits.load_bytes ? 0.5 : 0;
    cost->units[UNIT_STORE] = traits.store_bytes ? 1 : 0;
    double latency = price_operation(&traits, cost);
    for (size_t i = 0; i < insn.info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &insn.operands[i];
        bool is_merged = i == 0 && traits.operation == X86_OP_CONVERT && !traits.is_packed;
        if (operand == x86_memory_operand(&insn))
            cost->latencies[i] = traits.load_bytes ? LOAD_LATENCY + latency : 0;
        else if (x86_operand_is_read(operand) || is_merged || x86_is_data_input(&insn, operand))
            cost->latencies[i] = latency;
    }
}

void toy_set_vector_bytes(struct toy *toy, unsigned bytes)
{
    toy->costs.core.vector_bytes = bytes;
    AUTO(form_set_deinit) struct form_set forms = { 0 };
    model_list_forms(toy->loop, &toy->costs.core, &forms);
    vec_foreach (form, &forms)
        price(form, &toy->costs);
}

struct toy toy_weighed(struct snippet snippet, const struct model_weights *weights)
{
    AUTO_FUNCTION *function = function_create(snippet);
    struct toy toy = {
        .loop = model_loop_create(function->loops, 0, weights),
        .costs.core = {
            .issue_width = 4,
            .taken_branch = 1,
            .compare_fusion = 1,
            .load_latency = LOAD_LATENCY,
            .vector_load_latency = LOAD_LATENCY,
            .fixed_forwarding = 4,
            .moving_forwarding = 4,
            .vector_forwarding = 6,
            .has_fma = 1,
        },
    };
    toy_set_vector_bytes(&toy, 32);
    toy.path = model_main_path(toy.loop);
    model_estimate_init(&toy.estimate, toy.path, &toy.costs);
    return toy;
}

void toy_deinit(struct toy *toy)
{
    model_estimate_deinit(&toy->estimate);
    cost_table_deinit(&toy->costs);
    model_loop_destroy(toy->loop);
}
