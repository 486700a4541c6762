// `layout`: a loop walks an array of records, and uses few of the bytes that it fetches.
#include <inttypes.h>

#include "analyze/advice/remedies.h"
#include "analyze/data/structure.h"
#include "analyze/data/touched.h"

// The structure that has most of the loop's time, if that is a quarter of it; or 0.
static uint32_t costliest_record(const struct hot_code *code)
{
    const struct run *run = code->facts->run;
    AUTO_FREE double *times = new_array(double, run->types.count);
    uint32_t costliest = 0;
    vec_foreach (position, &code->rows->own) {
        const struct cost_row *row = facts_row(code->facts, *position);
        const struct run_datum *datum = &run->data.items[run->contexts.items[row->context].datum];
        times[datum->type] += datum->field ? row->time : 0;
        if (times[datum->type] > times[costliest])
            costliest = datum->type;
    }
    return 4 * times[costliest] >= code->time ? costliest : 0;
}

static bool steps_by(const struct hot_code *code, int64_t size)
{
    vec_foreach (hot, &code->insns) {
        int64_t stride;
        if (code->flow && x86_find_stride(code->flow, hot->index, &stride) && stride &&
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

// The wait for memory shrinks with the bytes that are fetched.
static struct forecast model_packing(const struct hot_code *code, const struct structure *record)
{
    if (code->level <= 2 || !steps_by(code, record->size))
        return NO_FORECAST;
    double fetched = (double)MIN(record->size, (int64_t)record->hot_lines * LINE_BYTES);
    double kept = (double)record->hot_bytes / fetched;
    if (!code->diagnosis.basis || isnan(code->cycles))
        return forecast_at_best(kept);
    double ratio = 1 - code->diagnosis.parts[WHY_MEMORY] * (1 - kept);
    return (struct forecast){ BASIS_MODELLED, ratio, kept, sqrt(ratio) };
}

static void describe_record(const struct hot_code *code, const struct structure *record,
                            struct proposal *proposal)
{
    const struct run *run = code->facts->run;
    AUTO(strbuf_deinit) struct strbuf hot = { 0 };
    AUTO(strbuf_deinit) struct strbuf cold = { 0 };
    AUTO(strbuf_deinit) struct strbuf array = { 0 };
    structure_name_members(record, true, &hot);
    structure_name_members(record, false, &cold);
    if (!data_name_loop(run, code->loop, &array))
        strbuf_puts(&array, "an array");
    say(proposal,
        "The loop walks %s, and uses only %s: %" PRId64 " of the %" PRId64 " bytes of each %s. "
        "The bytes around them are fetched too, for nothing.",
        strbuf_text(&array), strbuf_text(&hot), record->hot_bytes, record->size,
        run->types.items[record->type].name);
    proposal->advice = cold.count ? words(code->facts,
                                          "Move %s to an array of their own, or keep one array for "
                                          "each field. payoff data shows the layout.",
                                          strbuf_text(&cold))
                                  : "Most of the structure is padding. Order its members by "
                                    "falling alignment, or align it less.";
}

void pack_records(const struct hot_code *code, struct proposals *proposals)
{
    const struct run *run = code->facts->run;
    uint32_t type = code->loop && code->time > 0 ? costliest_record(code) : 0;
    AUTO(data_costs_deinit) struct data_costs costs = { 0 };
    AUTO(structure_deinit) struct structure record = { 0 };
    if (type) {
        data_costs_init(&costs, run);
        structure_init(&record, run, &costs, type, code->loop);
    }
    bool is_wasteful = record.hot_bytes && 2 * record.hot_bytes <= record.size;
    const struct run_access_group *group = costliest_group(code, is_sparse);
    const struct run_variant *variant = measured_variant(&code->measured, WITH(PACKED));
    struct forecast forecast = forecast_of_variant(variant);
    if (!forecast.basis && is_wasteful)
        forecast = model_packing(code, &record);
    struct proposal *proposal =
        (is_wasteful || group) && forecast_is_worth_it(forecast)
            ? propose_consecutive(proposals, code, "layout", forecast, false)
            : NULL;
    if (!proposal)
        return;
    if (is_wasteful) {
        describe_record(code, &record, proposal);
    } else {
        say(proposal,
            "The loop steps through %s %" PRId64 " bytes at a time, and uses only %u of them.",
            words_of_data(code, group->address, "an array"), group->stride, group->bytes);
        proposal->advice =
            "Keep the bytes that the loop uses side by side, in an array of their own.";
    }
    if (variant)
        say_variant(proposal, code, variant);
}
