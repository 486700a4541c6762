#include "record/write/event_writer.h"

#include <linux/perf_event.h>

void event_writer_deinit(struct event_writer *events)
{
    event_metric_map_deinit(&events->metrics);
}

static struct run_metric metric_row(const struct sample_event *event)
{
    return (struct run_metric){
        .name = event->is_timer ? "time" : event->name,
        .event = event->name,
        .unit = event->is_time ? "ns" : "count",
        .basis = BASIS_MEASURED,
        .is_sampled = true,
        .has_callers = event->has_callers,
        .period = event->period ? (int64_t)event->period : RUN_UNKNOWN,
        .precision = event->precision,
    };
}

static uint32_t metric_of(struct event_writer *events, const struct sample_event *event)
{
    uint32_t *id = event_metric_map_get(&events->metrics, event, NULL);
    if (!*id) {
        struct run_metric row = metric_row(event);
        *id = run_writer_add(events->writer, RUN_METRICS, &row);
    }
    return *id;
}

void event_writer_describe(struct event_writer *events, const struct sample_event *event,
                           const struct sample_event *now)
{
    uint32_t id = metric_of(events, event);
    if (now->counted_share <= 0 || now->counted_share >= 1)
        return;
    run_writer_scale(events->writer, id, 1 / now->counted_share);
    run_writer_note(events->writer,
                    "%s shared a counter and was sampled for %.0f%% of the time. Its counts are "
                    "scaled up to the whole.",
                    now->name, 100 * now->counted_share);
}

static enum run_supplier supplier_by_number(union perf_mem_data_src source)
{
    switch (source.mem_lvl_num) {
    case PERF_MEM_LVLNUM_L1:
        return RUN_FROM_L1;
    case PERF_MEM_LVLNUM_LFB:
        return RUN_FROM_FILL_BUFFER;
    case PERF_MEM_LVLNUM_L2:
        return RUN_FROM_L2;
    case PERF_MEM_LVLNUM_L3:
    case PERF_MEM_LVLNUM_L4:
    case PERF_MEM_LVLNUM_ANY_CACHE:
        return source.mem_remote ? RUN_FROM_REMOTE_CACHE : RUN_FROM_L3;
    case PERF_MEM_LVLNUM_RAM:
    case PERF_MEM_LVLNUM_PMEM:
        return source.mem_remote ? RUN_FROM_REMOTE_MEMORY : RUN_FROM_MEMORY;
    default:
        return RUN_FROM_UNKNOWN;
    }
}

// The older form, in which a level may be the one that missed.
static enum run_supplier supplier_by_bits(union perf_mem_data_src source)
{
    static const struct {
        unsigned bits;
        enum run_supplier supplier;
    } levels[] = {
        { PERF_MEM_LVL_L1, RUN_FROM_L1 },
        { PERF_MEM_LVL_LFB, RUN_FROM_FILL_BUFFER },
        { PERF_MEM_LVL_L2, RUN_FROM_L2 },
        { PERF_MEM_LVL_L3, RUN_FROM_L3 },
        { PERF_MEM_LVL_LOC_RAM, RUN_FROM_MEMORY },
        { PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, RUN_FROM_REMOTE_CACHE },
        { PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, RUN_FROM_REMOTE_MEMORY },
    };
    array_foreach (level, levels) {
        if ((source.mem_lvl & PERF_MEM_LVL_HIT) && (source.mem_lvl & level->bits))
            return level->supplier;
    }
    return RUN_FROM_UNKNOWN;
}

static enum run_supplier supplier_of(uint64_t bits)
{
    union perf_mem_data_src source = { .val = bits };
    if (source.mem_snoop & PERF_MEM_SNOOP_HITM)
        return RUN_FROM_OTHER_CORE;
    if ((source.mem_lvl & PERF_MEM_LVL_MISS) && !(source.mem_lvl & PERF_MEM_LVL_HIT))
        return RUN_FROM_UNKNOWN;
    return supplier_by_number(source) ?: supplier_by_bits(source);
}

void event_writer_amend(struct event_writer *events, const struct raw_sample *sample,
                        struct run_sample *row)
{
    if (sample->event) {
        row->metric = metric_of(events, sample->event);
        row->amount = (int64_t)sample->count;
    }
    if (sample->access.address)
        row->addr = (int64_t)sample->access.address;
    row->latency = (uint32_t)MIN(sample->access.latency, UINT32_MAX);
    row->supplier = supplier_of(sample->access.source);
}
