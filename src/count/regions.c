#include "count/regions.h"

#include <math.h>

#include "base/clock.h"

_Static_assert(PLAN_MOST_COUNTERS <= BOARD_COUNTERS, "the board must hold any plan");

// Figures are given if no more than this much of their time may belong to a pause, or be missing.
#define MOST_DOUBT 0.02

struct region_totals {
    uint64_t calls;
    uint64_t time;
    uint64_t doubtful_time;
    bool is_cut_short; // its thread ended without a last reading
    bool lacks_end;    // and nobody saw when
    struct board_reading readings[BOARD_COUNTERS];
};

MAP_TYPE(region_total_map, uint32_t, struct region_totals);

// One thread's time in a region, and when the thread used markers at all.
struct thread_span {
    uint64_t began;
    uint64_t ended;
    double time;
};

VEC_TYPE(thread_span_vec, struct thread_span);
MAP_TYPE(thread_span_map, const char *,
         struct thread_span_vec); // by a region's name in the readout

void counted_regions_prepare(const struct counted_regions *regions)
{
    struct board_head *head = marks_head(regions->marks);
    vec_foreach (counter, &regions->plan->counters) {
        if (counter->event >= regions->event_count)
            break;
        head->counters[head->counter_count++] =
            (struct board_counter){ counter->term, counter->leader,
                                    .attr = counter_attr(counter, &(struct perf_event_attr){ 0 }) };
    }
}

// When a thread of the program itself was killed, it was at the end. A child may have gone earlier.
static void add_open_end(const struct counted_regions *regions, const struct board_sheet *sheet,
                         struct region_totals *totals)
{
    uint64_t rest = regions->end_time - MIN(sheet->changed, regions->end_time);
    if (sheet->switches != marks_head(regions->marks)->switches)
        totals->doubtful_time += rest;
    if (sheet->is_paused)
        return;
    totals->time += rest;
    totals->is_cut_short = true;
    totals->lacks_end = sheet->pid != regions->pid;
}

static bool is_doubtful(const struct region_totals *totals)
{
    return (double)totals->doubtful_time > MOST_DOUBT * (double)totals->time;
}

static double seconds_in(const struct region_totals *totals)
{
    return totals->lacks_end || is_doubtful(totals) ? NAN : ns_to_seconds(totals->time);
}

static void add_path(const struct counted_regions *regions, const struct board_sheet *sheet,
                     uint32_t path, struct region_totals *totals)
{
    totals->time += sheet->paths[path].time;
    totals->doubtful_time += sheet->paths[path].doubtful_time;
    if (path == sheet->path && !sheet->is_closed)
        add_open_end(regions, sheet, totals);
    for (size_t i = 0; i < regions->plan->counters.count; i++) {
        if (regions->plan->counters.items[i].event >= regions->event_count)
            break;
        totals->readings[i].count += sheet->readings[path][i].count;
        totals->readings[i].enabled += sheet->readings[path][i].enabled;
        totals->readings[i].running += sheet->readings[path][i].running;
    }
}

static bool has_failed(const struct event_plan *plan, const struct board_sheet *sheet,
                       uint32_t event)
{
    for (size_t i = 0; i < plan->counters.count; i++) {
        if (plan->counters.items[i].event == event && sheet->failed_counters >> i & 1)
            return true;
    }
    return false;
}

static struct figure_reading figure_of(const struct counted_regions *regions,
                                       const struct board_sheet *sheet,
                                       const struct region_totals *totals, uint32_t figure)
{
    if (figure == REGION_CALLS)
        return (struct figure_reading){ .name = "calls", RUN_UNIT_COUNT, (double)totals->calls, 1 };
    if (figure == REGION_TIME)
        return (struct figure_reading){ .name = "time", RUN_UNIT_SECONDS, seconds_in(totals), 1 };
    uint32_t event = figure - REGION_FIRST_EVENT;
    struct figure_reading reading = event_reading(regions->plan, event, totals->readings);
    if (totals->is_cut_short || is_doubtful(totals) || has_failed(regions->plan, sheet, event))
        reading.amount = NAN;
    return reading;
}

struct figure_reading counted_path_figure(const struct counted_regions *regions,
                                          const struct board_sheet *sheet, uint32_t path,
                                          uint32_t figure)
{
    struct region_totals totals = { .calls = sheet->paths[path].calls };
    add_path(regions, sheet, path, &totals);
    return figure_of(regions, sheet, &totals, figure);
}

static void read_sheet(const struct counted_regions *regions, const struct board_sheet *sheet,
                       pid_t tid, struct readout *readout, struct thread_span_map *thread_spans)
{
    AUTO(region_total_map_deinit) struct region_total_map totals = { 0 };
    for (uint32_t path = 1; path <= sheet_last_path(sheet); path++) {
        region_total_map_get(&totals, sheet->paths[path].region, NULL)->calls +=
            sheet->paths[path].calls;
        for (uint32_t outer = path; outer; outer = sheet_parent(sheet, outer))
            add_path(regions, sheet, path,
                     region_total_map_get(&totals, sheet->paths[outer].region, NULL));
    }
    vec_foreach (entry, &totals) {
        char name[BOARD_NAME_SIZE];
        sheet_name(sheet, entry->key, name);
        const struct board_region *region = &sheet->regions[entry->key % BOARD_REGIONS];
        if (region->was_reset)
            strset_add(&readout->reset_regions, name, NULL);
        readout->has_straddling_regions |= is_doubtful(&entry->value);
        struct thread_span thread_span = { sheet->began,
                                           entry->value.is_cut_short ? regions->end_time
                                                                     : sheet->changed,
                                           seconds_in(&entry->value) };
        if (region->is_inherited && entry->value.lacks_end) // its parent was in it meanwhile
            thread_span.time = 0;
        vec_push(thread_span_map_get(thread_spans, strset_intern(&readout->strings, name), NULL),
                 thread_span);
        for (uint32_t i = 0; i < REGION_FIRST_EVENT + regions->event_count; i++) {
            struct figure_reading figure = figure_of(regions, sheet, &entry->value, i);
            figure.tid = tid;
            figure.region = name;
            readout_add(readout, figure);
            figure.tid = 0;
            figure.amount = i == REGION_TIME ? 0 : figure.amount; // which the stints give
            readout_add(readout, figure);
        }
    }
}

static int by_end(const void *left, const void *right)
{
    return COMPARE(((const struct thread_span *)left)->ended,
                   ((const struct thread_span *)right)->ended);
}

// Threads that ran side by side count as the longest of them, and those that ran in turn add up.
static double longest_succession(struct thread_span_vec *thread_spans)
{
    vec_sort(thread_spans, by_end);
    AUTO_FREE double *best = new_array(double, thread_spans->count + 1); // among the first so many
    for (size_t i = 0; i < thread_spans->count; i++) {
        if (isnan(thread_spans->items[i].time))
            return NAN;
        size_t before = i;
        while (before && thread_spans->items[before - 1].ended > thread_spans->items[i].began)
            before--;
        best[i + 1] = fmax(best[i], best[before] + thread_spans->items[i].time);
    }
    return best[thread_spans->count];
}

void counted_regions_read(const struct counted_regions *regions, struct readout *readout)
{
    AUTO(thread_span_map_deinit) struct thread_span_map thread_spans = { 0 };
    for (uint32_t number = 0; number < marks_sheet_count(regions->marks); number++) {
        const struct board_sheet *sheet = marks_sheet(regions->marks, number);
        pid_t tid = marks_head(regions->marks)->owners[number];
        if (!sheet)
            continue;
        readout_add_thread(readout, sheet->pid, tid);
        read_sheet(regions, sheet, tid, readout, &thread_spans);
    }
    vec_foreach (region, &thread_spans) {
        readout_add(readout, (struct figure_reading){ 0, region->key, "time", RUN_UNIT_SECONDS,
                                                      longest_succession(&region->value), 1 });
        vec_deinit(&region->value);
    }
}
