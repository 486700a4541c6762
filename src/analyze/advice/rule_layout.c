// `layout`: a loop walks an array of records, and uses few of the bytes that it fetches.
#include <inttypes.h>
#include <math.h>

#include "analyze/advice/loop_data.h"
#include "analyze/data/structure.h"
#include "analyze/data/touched.h"

// Without a type, a longer step is more likely a row's than a record's.
#define LARGEST_RECORD 4096

// The structure that the loop's samples are charged to most, or 0.
static uint32_t costliest_record(const struct run *run, const struct data_costs *costs,
                                 uint32_t loop, double *cost)
{
    AUTO_FREE double *sums = new_array(double, run->types.count);
    uint32_t costliest = 0;
    run_foreach (total, &run->totals) {
        const struct run_context *context = &run->contexts.items[total->context];
        const struct run_datum *datum = &run->data.items[context->datum];
        if (!datum->field || run_stack_frame(run, context->stack)->loop != loop)
            continue;
        sums[datum->type] += data_costs_of(costs, run, total);
        if (sums[datum->type] > sums[costliest])
            costliest = datum->type;
    }
    *cost = sums[costliest];
    return costliest;
}

static bool steps_by(const struct hot_loop *loop, int64_t size)
{
    vec_foreach (hot, &loop->insns) {
        int64_t stride;
        if (loop->flow && x86_find_stride(loop->flow, hot->index, &stride) && stride &&
            stride % size == 0)
            return true;
    }
    return false;
}

static bool is_sparse(const struct run_access_group *group)
{
    return group->stride != RUN_UNKNOWN && llabs(group->stride) <= LARGEST_RECORD &&
           2 * (int64_t)group->bytes <= llabs(group->stride);
}

// The loop is taken to run as fast as its lines stream in, and afterwards no faster than the core.
static struct forecast model_packing(const struct modelled_loop *loop,
                                     const struct evidence *evidence,
                                     const struct structure *structure)
{
    if (loop->level <= 2 || !steps_by(loop->hot, structure->size))
        return (struct forecast){ .ratio = NAN };
    double fetched = (double)MIN(structure->size, (int64_t)structure->hot_lines * LINE_BYTES);
    double ratio = (double)structure->hot_bytes / fetched;
    double streaming =
        fetched / profile_bytes_per_cycle(&evidence->machine, KERNEL_LOAD, loop->level);
    if (isnan(streaming) || isnan(loop->cycles))
        return (struct forecast){ BASIS_BOUND, ratio, ratio, 1 };
    double likely = fmax(ratio, loop->cycles / streaming);
    return (struct forecast){ BASIS_MODELLED, likely, ratio, sqrt(likely) };
}

static void explain_structure(const struct modelled_loop *loop, const struct run *run,
                              const struct structure *structure, struct advice *advice,
                              struct finding *finding)
{
    AUTO(strbuf_deinit) struct strbuf hot = { 0 };
    AUTO(strbuf_deinit) struct strbuf cold = { 0 };
    AUTO(strbuf_deinit) struct strbuf array = { 0 };
    structure_name_members(structure, true, &hot);
    structure_name_members(structure, false, &cold);
    if (!data_name_loop(run, loop->hot->id, &array))
        strbuf_puts(&array, "an array");
    advice_explain(advice, finding,
                   "The loop walks %s, and uses only %s: %" PRId64 " of the %" PRId64
                   " bytes of each %s, from %u cache line%s.",
                   strbuf_text(&array), strbuf_text(&hot), structure->hot_bytes, structure->size,
                   run->types.items[structure->type].name, structure->hot_lines,
                   structure->hot_lines == 1 ? "" : "s");
    finding->advice = cold.count
                          ? arena_printf(&advice->arena,
                                         "Move %s to an array of their own, or keep one array for "
                                         "each field. payoff data shows the layout.",
                                         strbuf_text(&cold))
                          : "Most of the structure is padding. Order its members by falling "
                            "alignment, or align it less.";
}

static void explain_group(const struct modelled_loop *loop, struct evidence *evidence,
                          const struct run_access_group *group, struct advice *advice,
                          struct finding *finding)
{
    advice_explain(advice, finding,
                   "The loop steps through %s %" PRId64 " bytes at a time, and uses %u of them.",
                   group_name(loop, evidence, group, "an array", advice), group->stride,
                   group->bytes);
    finding->advice = "Keep the bytes that the loop uses side by side, in an array of their own.";
}

static bool examine(const struct modelled_loop *loop, struct evidence *evidence,
                    struct advice *advice)
{
    if (!loop->hot->id)
        return false;
    AUTO(data_costs_deinit) struct data_costs costs;
    data_costs_init(&costs, evidence->run);
    double cost;
    uint32_t type = costliest_record(evidence->run, &costs, loop->hot->id, &cost);
    AUTO(structure_deinit) struct structure structure = { 0 };
    if (type)
        structure_init(&structure, evidence->run, &costs, type, loop->hot->id);
    bool is_wasteful = structure.hot_bytes && 2 * structure.hot_bytes <= structure.size &&
                       4 * cost >= loop->hot->hot_spot.time;

    const struct run_variant *variant = measured_variant(&loop->measured, WITH(PACKED));
    const struct run_access_group *group = costliest_group(loop, is_sparse);
    struct forecast forecast = forecast_of_variant(variant);
    if (!variant && is_wasteful)
        forecast = model_packing(loop, evidence, &structure);
    if (!forecast_is_worth_it(forecast) || !(is_wasteful || group))
        return false;

    if (variant)
        forecast_consecutive(&forecast, loop, evidence);
    struct finding *finding = modelled_loop_advise(loop, evidence, "layout", forecast, advice);
    if (is_wasteful)
        explain_structure(loop, evidence->run, &structure, advice, finding);
    else
        explain_group(loop, evidence, group, advice, finding);
    if (variant)
        modelled_loop_quote(loop, variant, advice, finding);
    return true;
}

void advise_layout(struct evidence *evidence, struct advice *advice)
{
    modelled_loops_visit(evidence, examine, advice);
}
