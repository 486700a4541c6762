#include "model/priced.h"

#include <math.h>

// The pair takes the branch's slot and the branch's unit.
static void fuse(const struct model_insn *insn, const struct core_costs *core,
                 struct form_cost *cost)
{
    bool is_compare = insn->traits.operation == X86_OP_COMPARE;
    double saved = is_compare ? core->compare_fusion : core->arithmetic_fusion;
    if (saved > 0) {
        cost->slots = fmax(cost->slots - saved, 0);
        cost->units[UNIT_INTEGER] = 0;
    }
}

void priced_path_init(struct priced_path *priced, const struct model_path *path,
                      const struct cost_table *costs)
{
    *priced = (struct priced_path){
        .path = path,
        .core = &costs->core,
        .insns = new_array(struct priced_insn, path->insns.count),
        .unroll = 1,
    };
    for (size_t i = 0; i < path->insns.count; i++) {
        const struct model_insn *insn = &path->insns.items[i];
        const struct form_cost *known = cost_table_find(costs, insn->form.name);
        struct form_cost cost = known ? *known : form_cost_of_nothing();
        if (!known)
            cost.slots = 1;
        if (insn->can_fuse)
            fuse(insn, &costs->core, &cost);
        priced->insns[i] = (struct priced_insn){ cost, .is_unknown = !known };
    }
}

void priced_path_deinit(struct priced_path *priced)
{
    free(priced->insns);
}

// The forwarding takes the place of the load from the cache.
static double forwarded_latency(const struct priced_path *priced, const struct model_insn *load,
                                const struct model_insn *store, double from_address)
{
    const struct core_costs *core = priced->core;
    double forwarding =
        load->walk == MODEL_WALK_FIXED ? core->fixed_forwarding : core->moving_forwarding;
    if (load->uses_vectors || store->uses_vectors)
        forwarding = core->vector_forwarding;
    if (priced->changes & (MODEL_NO_FORWARDING | MODEL_OPTIMIZED) ||
        (load->is_spill && priced->changes & MODEL_NO_SPILLS))
        forwarding = 0;
    double loading = load->uses_vectors ? core->vector_load_latency : core->load_latency;
    return forwarding + fmax(from_address - loading, 0);
}

double priced_latency(const struct priced_path *priced, uint32_t place,
                      const struct model_input *input)
{
    const struct model_insn *insns = priced->path->insns.items;
    double latency = priced->insns[place].cost.latencies[input->operand];
    if (priced->changes & MODEL_NO_CHAIN && input->distance &&
        insns[input->producer].role != MODEL_ROLE_CONTROL)
        return COST_NO_DEPENDENCY;
    if (input->kind == MODEL_INPUT_STORED)
        latency = forwarded_latency(priced, &insns[place], &insns[input->producer], latency);
    if (!input->is_false)
        latency = fmax(latency, 0);
    return insns[place].role == MODEL_ROLE_CONTROL ? latency / priced->unroll : latency;
}
