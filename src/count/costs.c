#include "count/costs.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "catalog/catalog.h"

#define COUNTED_CODE "[counted]"

struct part {
    pid_t tid;
    uint32_t mark;
    double amount;
};

VEC_TYPE(part_vec, struct part);

struct write_state {
    const struct counted_regions *regions;
    const struct readout *readout;
    struct run_writer *writer;
    uint32_t stack;
    struct id_map threads; // by tid
};

// What the parts leave of the whole is in no region and no known thread.
static void post(struct write_state *write_state, const struct figure_reading *whole,
                 struct part_vec *parts)
{
    double rest = whole->amount;
    vec_foreach (part, parts)
        rest -= part->amount;
    if (isnan(rest))
        return;
    vec_push(parts, (struct part){ .amount = rest });
    bool is_time = text_equal(whole->unit, RUN_UNIT_SECONDS);
    struct run_metric metric = { whole->name, whole->name, is_time ? "ns" : "count",
                                 .basis = BASIS_MEASURED };
    uint32_t id = run_writer_add(write_state->writer, RUN_METRICS, &metric);
    vec_foreach (part, parts) {
        const uint32_t *thread = id_map_find(&write_state->threads, (uint64_t)part->tid);
        struct run_context where = {
            .stack = write_state->stack,
            .thread = thread ? *thread : 0,
            .region = marks_region(write_state->regions->marks, part->mark, write_state->writer),
        };
        int64_t amount = llround(part->amount * (is_time ? (double)NS_PER_S : 1));
        if (amount > 0)
            run_writer_cost(write_state->writer,
                            &(struct run_total){ run_writer_context(write_state->writer, where), id,
                                                 .amount = amount });
    }
}

static const struct figure_reading *find_figure(const struct readout *readout, const char *name,
                                                pid_t tid)
{
    uint32_t number = strset_find(&readout->strings, name);
    if (number == HASH_ABSENT)
        return NULL;
    struct readout_key key = { NULL, readout->strings.strings.items[number], tid };
    return readout_map_find(&readout->figures, key);
}

// Returns false if there are no regions.
static bool post_regions(struct write_state *write_state, uint32_t figure)
{
    const struct counted_regions *regions = write_state->regions;
    AUTO_VEC struct part_vec parts = { 0 };
    struct figure_reading reading = { 0 };
    for (uint32_t number = 0; number < marks_sheet_count(regions->marks); number++) {
        const struct board_sheet *sheet = marks_sheet(regions->marks, number);
        for (uint32_t path = 1; sheet && path <= sheet_last_path(sheet); path++) {
            reading = counted_path_figure(regions, sheet, path, figure);
            vec_push(&parts, (struct part){ marks_head(regions->marks)->owners[number],
                                            BOARD_MARK(number, path), reading.amount });
        }
    }
    if (!parts.count)
        return false;
    reading.amount = 0;
    post(write_state,
         figure < REGION_FIRST_EVENT ? &reading
                                     : find_figure(write_state->readout, reading.name, 0),
         &parts);
    return true;
}

static void post_threads(struct write_state *write_state, const char *name)
{
    AUTO_VEC struct part_vec parts = { 0 };
    vec_foreach (thread, &write_state->readout->threads) {
        const struct figure_reading *figure = find_figure(write_state->readout, name, thread->key);
        if (figure)
            vec_push(&parts, (struct part){ thread->key, 0, figure->amount });
    }
    post(write_state, find_figure(write_state->readout, name, 0), &parts);
}

void counted_costs_write(const struct counted_regions *regions, const struct readout *readout,
                         const struct u32_vec *threads, struct run_writer *writer)
{
    static const struct catalog_options no_code;
    AUTO_PTR(catalog_destroy) struct catalog *catalog = catalog_create(writer, &no_code);
    struct write_state write_state = {
        regions, readout, writer,
        .stack = run_writer_stack(writer, 0, catalog_marker(catalog, NULL, COUNTED_CODE).id)
    };
    AUTO_VEC struct u32_vec tids = { 0 };
    readout_list_threads(readout, &tids);
    for (size_t i = 0; i < tids.count; i++)
        *id_map_get(&write_state.threads, tids.items[i], NULL) = threads->items[i];

    if (post_regions(&write_state, REGION_TIME)) {
        post_regions(&write_state, REGION_CALLS);
        for (uint32_t event = 0; event < regions->event_count; event++)
            post_regions(&write_state, REGION_FIRST_EVENT + event);
    } else {
        vec_foreach (event, &regions->plan->events)
            post_threads(&write_state, event->name);
        post_threads(&write_state, "time");
    }
    id_map_deinit(&write_state.threads);
}
