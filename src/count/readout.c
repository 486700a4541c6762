#include "count/readout.h"

#include <math.h>

#include "base/clock.h"

// Above this, what is missing is the time between reading one counter and the next.
#define WHOLE_SHARE 0.99

void readout_deinit(struct readout *readout)
{
    readout_map_deinit(&readout->figures);
    readout_threads_deinit(&readout->threads);
    strset_deinit(&readout->strings);
    strset_deinit(&readout->reset_regions);
}

void readout_add(struct readout *readout, struct figure_reading figure)
{
    figure.region = strset_intern(&readout->strings, figure.region);
    figure.name = strset_intern(&readout->strings, figure.name);
    bool is_new;
    struct readout_key key = { figure.region, figure.name, figure.tid };
    struct figure_reading *sum = readout_map_get(&readout->figures, key, &is_new);
    if (is_new) {
        *sum = figure;
        return;
    }
    sum->amount += figure.amount;
    sum->share = MIN(sum->share, figure.share);
}

void readout_add_thread(struct readout *readout, pid_t pid, pid_t tid)
{
    *readout_threads_get(&readout->threads, tid, NULL) = pid;
}

void readout_list_threads(const struct readout *readout, struct u32_vec *tids)
{
    vec_foreach (thread, &readout->threads)
        vec_push(tids, (uint32_t)thread->key);
    vec_sort(tids, compare_u32);
}

// A term's counters are all enabled all the time, and each runs on its own kind of core.
static void add_term(const struct event_plan *plan, uint32_t term,
                     const struct board_reading *readings, struct figure_reading *figure)
{
    double count = 0;
    uint64_t enabled = 0;
    uint64_t running = 0;
    for (size_t i = 0; i < plan->counters.count; i++) {
        const struct counter *counter = &plan->counters.items[i];
        const struct planned_event *event = &plan->events.items[counter->event];
        if (counter->term != term || !counter->weight)
            continue;
        count += (double)counter->weight * (double)readings[i].count;
        running += readings[i].running;
        if (event->is_hardware && !event->is_partial)
            enabled = MAX(enabled, readings[i].enabled);
    }
    double share =
        (double)running >= WHOLE_SHARE * (double)enabled ? 1 : (double)running / (double)enabled;
    figure->amount += share > 0 ? round(count / share) : NAN;
    figure->share = MIN(figure->share, share);
}

struct figure_reading event_reading(const struct event_plan *plan, uint32_t event,
                                    const struct board_reading *readings)
{
    const struct planned_event *planned = &plan->events.items[event];
    struct figure_reading figure = {
        .name = planned->name,
        .unit = planned->is_time ? RUN_UNIT_SECONDS : RUN_UNIT_COUNT,
        .amount = planned->absence ? NAN : 0,
        .share = 1,
    };
    uint32_t next_term = 0;
    vec_foreach (counter, &plan->counters) {
        if (counter->event != event || counter->term < next_term)
            continue;
        add_term(plan, counter->term, readings, &figure);
        next_term = counter->term + 1;
    }
    if (planned->is_time)
        figure.amount /= (double)NS_PER_S;
    return figure;
}

void readout_write(const struct readout *readout, const struct u32_vec *threads, uint32_t repeat,
                   struct run_writer *writer)
{
    AUTO_VEC struct u32_vec tids = { 0 };
    readout_list_threads(readout, &tids);
    AUTO(id_map_deinit) struct id_map ids = { 0 };
    for (size_t i = 0; tids.count == threads->count && i < tids.count; i++)
        *id_map_get(&ids, tids.items[i], NULL) = threads->items[i];
    if (tids.count != threads->count && threads->count > 1)
        run_writer_note(writer,
                        "%s had another number of threads than the first, so it adds "
                        "nothing to the figures for single threads.",
                        repeat ? "A repeat" : "The simulated run");

    vec_foreach (entry, &readout->figures) {
        const struct figure_reading *figure = &entry->value;
        const uint32_t *thread = id_map_find(&ids, (uint64_t)figure->tid);
        struct run_reading row = {
            .thread = thread ? *thread : 0,
            .region = figure->region,
            .name = figure->name,
            .unit = figure->unit,
            .basis = repeat ? BASIS_MEASURED : BASIS_SIMULATED,
            .repeat = repeat,
            .amount = figure->amount,
            .share = figure->share,
        };
        if (thread || !figure->tid)
            run_writer_add(writer, RUN_READINGS, &row);
    }
}
