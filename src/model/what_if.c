#include "model/what_if.h"

#include <math.h>

#include "model/priced.h"
#include "model/rewrite.h"

#define UNROLL 4
#define NATIVE_BUILD (MODEL_VECTORIZED | MODEL_FMA)
#define UNHINDERED (MODEL_NO_CHAIN | MODEL_LATE_EXIT)

static void add_cost(struct form_cost *sum, const struct form_cost *cost, double count)
{
    sum->slots += count * cost->slots;
    for (size_t unit = 0; unit < UNIT_COUNT; unit++)
        sum->units[unit] += count * cost->units[unit];
    sum->is_noisy |= cost->is_noisy;
}

static bool is_access(enum stand_in_kind kind)
{
    return kind == STAND_IN_LOAD || kind == STAND_IN_UNALIGNED_LOAD || kind == STAND_IN_STORE;
}

// Gives the latency of the parts that compute, one after another.
static double add_parts(const struct recipe *recipe, const struct cost_table *costs,
                        struct priced_insn *priced)
{
    double latency = 0;
    for (const struct recipe_part *part = recipe->parts; part < recipe->parts + recipe->part_count;
         part++) {
        struct insn_form form;
        const struct form_cost *cost =
            stand_in_form(part->stand_in, &form) ? cost_table_find(costs, form.name) : NULL;
        if (!cost) {
            priced->is_unknown = true;
            continue;
        }
        add_cost(&priced->cost, cost, part->count);
        if (part->is_folded)
            priced->cost.slots -= part->count * cost->slots;
        double longest = 0;
        array_foreach (each, cost->latencies)
            longest = fmax(longest, *each);
        if (!is_access(part->stand_in.kind))
            latency += longest;
    }
    return latency;
}

static void reprice(const struct model_insn *insn, const struct recipe *recipe, double share,
                    const struct cost_table *costs, struct priced_insn *priced)
{
    struct form_cost old = priced->cost;
    priced->cost = form_cost_of_nothing();
    priced->is_unknown &= recipe->copies > 0;
    add_cost(&priced->cost, &old, recipe->copies * share);
    double latency = add_parts(recipe, costs, priced);
    if (recipe->copies > 0) {
        memcpy(priced->cost.latencies, old.latencies, sizeof old.latencies);
        return;
    }
    double loading =
        insn->uses_vectors ? costs->core.vector_load_latency : costs->core.load_latency;
    model_foreach_input (input, insn) {
        if (!input->is_false)
            priced->cost.latencies[input->operand] =
                latency + (input->kind == MODEL_INPUT_REGISTER ? 0 : loading);
    }
}

struct model_outcome model_what_if(const struct model_path *path, unsigned changes,
                                   const struct cost_table *costs)
{
    if (cost_table_is_empty(costs))
        return (struct model_outcome){ .cycles = NAN, .obstacle = "no costs were measured" };
    AUTO(rewrite_deinit) struct rewrite rewrite;
    rewrite_init(&rewrite, path, changes, &costs->core);
    if (rewrite.obstacle)
        return (struct model_outcome){ .cycles = NAN, .obstacle = rewrite.obstacle };

    AUTO(priced_path_deinit) struct priced_path priced;
    priced_path_init(&priced, path, costs);
    priced.is_rewritten =
        changes & (MODEL_UNROLLED | MODEL_VECTORIZED | MODEL_VECTOR_ARITHMETIC | MODEL_OPTIMIZED);
    priced.unroll = changes & MODEL_UNROLLED ? UNROLL : 1;
    priced.changes = changes;
    for (size_t i = 0; i < path->insns.count; i++) {
        const struct model_insn *insn = &path->insns.items[i];
        double share = insn->role == MODEL_ROLE_CONTROL ? 1 / priced.unroll : 1;
        reprice(insn, &rewrite.recipes[i], share, costs, &priced.insns[i]);
    }

    AUTO(model_estimate_deinit) struct model_estimate estimate;
    priced_estimate(&priced, &estimate);
    return (struct model_outcome){
        .cycles = estimate.cycles / rewrite.iterations,
        .bound = estimate.bound,
        .is_lower_bound = estimate.unknown.count,
    };
}

struct model_outcome model_native_build(const struct model_path *path, unsigned other_changes,
                                        const struct cost_table *costs)
{
    unsigned changes = NATIVE_BUILD | other_changes;
    struct model_outcome wide = model_what_if(path, changes, costs);
    if (costs->core.vector_bytes < WIDEST_VECTOR_BYTES || isnan(wide.cycles))
        return wide;
    struct model_outcome half = model_what_if(path, changes | MODEL_HALF_WIDTH, costs);
    if (isnan(half.cycles)) // it has that width already
        half = model_what_if(path, MODEL_HALF_WIDTH, costs);
    if (!(half.cycles > wide.cycles) || half.is_lower_bound)
        return wide;
    wide.leeway = sqrt(half.cycles / wide.cycles) - 1;
    wide.cycles = sqrt(half.cycles * wide.cycles);
    return wide;
}

static void list_stand_ins(const struct model_path *path, unsigned changes,
                           const struct core_costs *core, struct form_set *forms)
{
    AUTO(rewrite_deinit) struct rewrite rewrite;
    rewrite_init(&rewrite, path, changes, core);
    for (size_t i = 0; i < path->insns.count && !rewrite.obstacle; i++) {
        const struct recipe *recipe = &rewrite.recipes[i];
        for (size_t part = 0; part < recipe->part_count; part++) {
            struct insn_form form;
            if (stand_in_form(recipe->parts[part].stand_in, &form))
                form_set_add(forms, &form);
        }
    }
}

// A stride that is set at run time may turn out to allow whole vectors.
static void list_vector_accesses(unsigned bytes, struct form_set *forms)
{
    static const enum stand_in_kind kinds[] = { STAND_IN_LOAD, STAND_IN_UNALIGNED_LOAD,
                                                STAND_IN_STORE };
    array_foreach (kind, kinds) {
        struct stand_in stand_in = { *kind, bytes, .has_avx = bytes > 16 };
        struct insn_form form;
        if (stand_in_form(stand_in, &form))
            form_set_add(forms, &form);
    }
}

void model_list_forms(const struct model_loop *loop, const struct core_costs *core,
                      struct form_set *forms)
{
    // Between them, these need every stand-in that any other combination does.
    static const unsigned widths[] = { 0, MODEL_VECTORIZED | UNHINDERED,
                                       MODEL_VECTOR_ARITHMETIC | MODEL_NO_CHAIN };
    static const unsigned others[] = { 0, MODEL_SINGLE_PRECISION | MODEL_FMA, MODEL_NO_DIVIDER };
    vec_foreach (path, &loop->paths) {
        vec_foreach (insn, &path->insns)
            form_set_add(forms, &insn->form);
        array_foreach (width, widths) {
            array_foreach (other, others)
                list_stand_ins(path, *width | *other, core, forms);
        }
        list_stand_ins(path, MODEL_OPTIMIZED, core, forms);
        list_stand_ins(path, NATIVE_BUILD | MODEL_HALF_WIDTH | UNHINDERED, core, forms);
        vec_foreach (stream, &path->streams) {
            if (stream->walk != MODEL_WALK_VARIABLE)
                continue;
            list_vector_accesses(rewrite_vector_bytes(core, 0), forms);
            list_vector_accesses(rewrite_vector_bytes(core, MODEL_HALF_WIDTH), forms);
        }
    }
}
