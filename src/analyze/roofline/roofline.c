#include "analyze/roofline/roofline.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/footprint.h"
#include "analyze/loops/behaviour.h"
#include "analyze/overview.h"
#include "analyze/stored_machine.h"
#include "base/file.h"
#include "base/granules.h"
#include "base/text.h"

#define LEAST_SHARE 0.005
#define LEAST_COVERAGE 0.5
#define NOTABLE_GAP 0.05

static const unsigned level_numbers[ROOFLINE_LEVELS] = { 1, 2, 3, LEVEL_MEMORY };

// What a loop does in a second of one thread's time.
struct pace {
    double flops; // NAN if unknown
    double bytes[ROOFLINE_LEVELS];
    unsigned threads;
    unsigned element_bytes;
};

struct builder {
    struct roofline *roofline;
    const struct run *run;
    struct machine_profile machine;
    struct loop_behaviours behaviours;
    struct footprints footprints;
    struct pace *paces; // by loop
    double time;
    double unknown_time; // in loops that have no pace
};

static void builder_deinit(struct builder *builder)
{
    machine_profile_deinit(&builder->machine);
    behaviours_deinit(&builder->behaviours);
    footprints_deinit(&builder->footprints);
    free(builder->paces);
}

// Beyond L1, a line that is only stored to is fetched too.
static double traffic_factor(struct ceiling_key key)
{
    if (key.quantity != QUANTITY_BANDWIDTH || key.level == 1 || key.kernel == KERNEL_LOAD)
        return 1;
    if (key.kernel == KERNEL_STORE)
        return 2;
    return key.kernel == KERNEL_COPY ? 3.0 / 2 : 4.0 / 3;
}

static bool bears_on(struct ceiling_key key, const struct roof *roof)
{
    if (roof->level)
        return key.quantity == QUANTITY_BANDWIDTH && key.level == roof->level;
    return key.quantity == QUANTITY_FLOPS && key.vector_bytes == roof->vector_bytes &&
           key.element_bytes == roof->element_bytes;
}

static struct roof best_on(const struct machine_profile *machine, struct roof roof, unsigned cores)
{
    roof.value = NAN;
    vec_foreach (ceiling, &machine->ceilings) {
        double value = ceiling->value * traffic_factor(ceiling->key);
        if (ceiling->key.cores == cores && bears_on(ceiling->key, &roof) &&
            !(value <= roof.value)) {
            roof.value = value;
            roof.is_noisy = ceiling->is_noisy;
        }
    }
    return roof;
}

// Only one core and all of them were measured. A number in between can pass neither figure.
static void add_roof(struct builder *builder, struct roof roof)
{
    unsigned all_cores = profile_all_cores(&builder->machine);
    struct roof together = best_on(&builder->machine, roof, all_cores);
    roof = best_on(&builder->machine, roof, 1);
    roof.value *= roof.cores;
    if (roof.cores > 1 && !isnan(together.value) &&
        (roof.cores >= all_cores || together.value < roof.value)) {
        double scale = MAX((double)roof.cores / all_cores, 1);
        roof = together;
        roof.value *= roof.level == LEVEL_MEMORY ? 1 : scale;
    }
    if (!isnan(roof.value))
        vec_push(&builder->roofline->roofs, roof);
}

static void add_roofs(struct builder *builder, unsigned cores)
{
    vec_foreach (roof, &builder->roofline->roofs) {
        if (roof->cores == cores)
            return;
    }
    unsigned widest = extensions_vector_bytes(builder->machine.topology.extensions);
    for (unsigned element = 8; element >= 4; element /= 2) {
        for (unsigned width = element; width <= widest; width = MAX(2 * width, 16))
            add_roof(builder,
                     (struct roof){ 0, width, element, cores, .is_widest = width == widest });
    }
    array_foreach (level, level_numbers)
        add_roof(builder, (struct roof){ *level, .cores = cores });
}

// A window may be too short to tell, and then the size of what the loop goes over does.
static double last_level_lines(struct builder *builder, uint32_t loop,
                               const struct loop_behaviour *seen)
{
    double lines = seen->most_ll_misses + seen->write_misses[2];
    if (!isnan(seen->rates[RATE_LL_MISSES]))
        return lines;
    double size = profile_level_size(&builder->machine, builder->machine.topology.levels);
    double footprint = footprints_of_loop(&builder->footprints, builder->run, loop);
    if (footprint < size / 2)
        return 0;
    return footprint > size ? lines : NAN;
}

// A line that a store misses is fetched, and later written back.
static struct pace pace_of(struct builder *builder, const struct run_experiment *timing,
                           const struct loop_behaviour *seen)
{
    double iterations = 1e9 / timing->ns;
    const double *rates = seen->rates;
    struct pace pace = {
        .flops = rates[RATE_FLOPS] * iterations,
        .bytes = { rates[RATE_BYTES_LOADED] + rates[RATE_BYTES_STORED],
                   LINE_BYTES * (rates[RATE_L1_MISSES] + seen->write_misses[0]),
                   LINE_BYTES * (rates[RATE_L2_MISSES] + seen->write_misses[1]),
                   LINE_BYTES * last_level_lines(builder, timing->loop, seen) },
        .threads = MAX(timing->threads, 1),
        .element_bytes = seen->is_single_precision ? 4 : 8,
    };
    array_foreach (bytes, pace.bytes)
        *bytes *= iterations;
    return pace;
}

static bool has_one_pace(struct builder *builder, uint32_t loop, struct strset *notes)
{
    const struct run *run = builder->run;
    if (!footprints_vary(&builder->footprints, run, loop, profile_level_size(&builder->machine, 2)))
        return true;
    strset_printf(notes,
                  "A loop in %s has no point: it goes over data of very different sizes, and was "
                  "timed on only one. Record each size in a run of its own.",
                  run->functions.items[run->loops.items[loop].function].name);
    return false;
}

static void find_paces(struct builder *builder, struct strset *notes)
{
    const struct run *run = builder->run;
    builder->paces = new_array(struct pace, run->loops.count);
    for (size_t loop = 0; loop < run->loops.count; loop++) {
        const struct loop_behaviour *seen =
            loop_behaviours_find(&builder->behaviours, (uint32_t)loop);
        builder->paces[loop].flops = seen && seen->rates[RATE_FLOPS] == 0 ? 0 : NAN;
    }
    run_foreach (timing, &run->experiments) {
        const struct loop_behaviour *seen =
            loop_behaviours_find(&builder->behaviours, timing->loop);
        if (seen && !timing->problem && timing->ns > 0 &&
            (seen->rates[RATE_FLOPS] == 0 || has_one_pace(builder, timing->loop, notes)))
            builder->paces[timing->loop] = pace_of(builder, timing, seen);
    }
}

// Until the point is placed, `coverage` holds all of its time.
static void charge(struct roofline_point *point, const struct pace *pace, double time)
{
    point->coverage += time;
    if (!pace->threads)
        return;
    point->time += time;
    point->flops += pace->flops * time;
    for (size_t i = 0; i < ROOFLINE_LEVELS; i++)
        point->levels[i].bytes += pace->bytes[i] * time;
    point->threads = MAX(point->threads, pace->threads);
    if (pace->flops > 0 && point->element_bytes != 4) // which has the higher roof
        point->element_bytes = pace->element_bytes;
}

// A name has a row for each way in which it is nested, and one point, at the first of those.
// Gives that for each region. The caller frees the array.
static uint32_t *find_first_namesakes(const struct run *run)
{
    uint32_t *firsts = new_array(uint32_t, run->regions.count);
    for (uint32_t id = 1; id < run->regions.count; id++) {
        uint32_t first = 1;
        while (!text_equal(run->regions.items[first].name, run->regions.items[id].name))
            first++;
        firsts[id] = first;
    }
    return firsts;
}

// A region that only one of a loop's threads is in has only that thread's rate.
static void limit_threads(const struct run *run, const struct id_map *members,
                          struct roofline_point *regions)
{
    AUTO_FREE unsigned *counts = new_array(unsigned, run->regions.count);
    vec_foreach (member, members)
        counts[member->key >> 32]++;
    for (size_t id = 1; id < run->regions.count; id++)
        regions[id].threads = MIN(regions[id].threads, counts[id]);
}

// `points` has the loops by id, and then the regions.
static void share_out_time(struct builder *builder, uint32_t metric, struct roofline_point *points)
{
    const struct run *run = builder->run;
    struct roofline_point *regions = points + run->loops.count;
    AUTO_FREE uint32_t *firsts = find_first_namesakes(run);
    AUTO(id_map_deinit) struct id_map members = { 0 }; // by region and thread
    run_foreach (total, &run->totals) {
        if (total->metric != metric)
            continue;
        const struct run_context *context = &run->contexts.items[total->context];
        uint32_t loop = run_stack_frame(run, context->stack)->loop;
        const struct pace *pace = &builder->paces[loop];
        double time = (double)total->amount / 1e9;
        builder->time += time;
        if (loop && isnan(pace->flops))
            builder->unknown_time += time;
        charge(&points[loop], pace, time);
        for (uint32_t id = context->region; id; id = run->regions.items[id].parent) {
            uint64_t region = firsts[id];
            charge(&regions[region], pace, time);
            id_map_get(&members, region << 32 | context->thread, NULL);
        }
    }
    limit_threads(run, &members, regions);
}

static double roof_over(const struct roofline *roofline, const struct roofline_point *point,
                        unsigned level)
{
    vec_foreach (roof, &roofline->roofs) {
        bool is_peak = roof->is_widest && roof->element_bytes == point->element_bytes;
        if (roof->cores == point->threads && roof->level == level && (level || is_peak))
            return roof->value;
    }
    return NAN;
}

static void place_point(struct builder *builder, struct roofline_point *point)
{
    add_roofs(builder, point->threads);
    point->share = point->time / builder->time;
    point->gflops = point->flops / 1e9 / point->time * point->threads;
    double lowest = INFINITY;
    bool lacks_roof = false;
    for (unsigned i = 0; i < ROOFLINE_LEVELS; i++) {
        struct roofline_traffic *traffic = &point->levels[i];
        traffic->level = level_numbers[i];
        traffic->intensity = point->flops / traffic->bytes;
        traffic->roof_gflops =
            traffic->intensity * roof_over(builder->roofline, point, traffic->level);
        lacks_roof |= traffic->level == LEVEL_MEMORY && isnan(traffic->roof_gflops);
        if (traffic->roof_gflops < lowest) {
            lowest = traffic->roof_gflops;
            point->busiest = i;
        }
    }
    double peak = roof_over(builder->roofline, point, 0);
    point->is_compute_bound = peak <= lowest;
    point->roof_gflops = lacks_roof || isnan(peak) ? NAN : fmin(peak, lowest);
}

static int compare_points(const void *left, const void *right)
{
    const struct roofline_point *a = left;
    const struct roofline_point *b = right;
    return COMPARE(!a->loop, !b->loop) ?: COMPARE(b->time, a->time) ?:
           COMPARE(a->loop + a->region, b->loop + b->region);
}

static void add_points(struct builder *builder, uint32_t metric)
{
    const struct run *run = builder->run;
    size_t count = run->loops.count + run->regions.count;
    AUTO_FREE struct roofline_point *points = new_array(struct roofline_point, count);
    share_out_time(builder, metric, points);
    for (uint32_t i = 1; i < count; i++) {
        struct roofline_point *point = &points[i];
        point->coverage = point->time / point->coverage;
        if (!(point->flops > 0) || point->time < LEAST_SHARE * builder->time ||
            point->coverage < LEAST_COVERAGE)
            continue;
        if (i < run->loops.count) {
            point->loop = i;
            point->place = place_of_loop(run, i);
        } else {
            point->region = i - (uint32_t)run->loops.count;
        }
        place_point(builder, vec_push(&builder->roofline->points, *point));
    }
    vec_sort(&builder->roofline->points, compare_points);
}

static void add_notes(const struct builder *builder, struct strset *notes)
{
    const struct roofline *roofline = builder->roofline;
    if (!builder->behaviours.count || builder->run->experiments.count <= 1)
        strset_printf(notes, "No loop was both simulated and timed, so there are no points. %s",
                      run_is_main_job(builder->run)
                          ? "payoff loops says why; a longer run or a larger --budget may help."
                          : "Record with payoff run.");
    else if (builder->unknown_time > NOTABLE_GAP * builder->time)
        strset_printf(notes,
                      "Loops with %.0f%% of the time have no point. Where one was not both "
                      "simulated and timed, payoff loops says why; a larger --budget may help.",
                      100 * builder->unknown_time / builder->time);
    vec_foreach (point, &roofline->points) {
        AUTO_FREE char *name = roofline_point_name(roofline, point);
        if (isnan(point->levels[ROOFLINE_LEVELS - 1].bytes))
            strset_printf(notes, "The traffic of %s to memory is unknown: give a larger --budget.",
                          name);
        else if (isnan(point->roof_gflops))
            strset_printf(notes,
                          "Some roofs were not measured. Run payoff machine, and record again.");
        else if (point->gflops > point->roof_gflops)
            strset_printf(notes,
                          "%s is above its roof. If the machine was busy when it was measured, "
                          "run payoff machine, and record again.",
                          name);
    }
}

struct error *roofline_init(struct roofline *roofline, const struct run *run, struct strset *notes)
{
    *roofline = (struct roofline){ .run = run };
    uint32_t metric = run_find_metric(run, "time");
    if (!metric)
        return error_new("this run has no time, which a roofline needs. Make one with payoff run");
    AUTO(builder_deinit) struct builder builder = { .roofline = roofline, .run = run };
    stored_machine_load(run, &builder.machine);
    behaviours_init(&builder.behaviours, run);
    find_paces(&builder, notes);
    add_roofs(&builder, 1);
    add_points(&builder, metric);
    add_notes(&builder, notes);
    return NULL;
}

void roofline_deinit(struct roofline *roofline)
{
    vec_deinit(&roofline->roofs);
    vec_deinit(&roofline->points);
}

char *roof_name(const struct roof *roof)
{
    if (roof->level)
        return xstrdup(level_name(roof->level));
    const char *precision = roof->element_bytes == 4 ? "single" : "double";
    if (roof->vector_bytes == roof->element_bytes)
        return xasprintf("%s scalar", precision);
    return xasprintf("%s %u-bit", precision, 8 * roof->vector_bytes);
}

char *roofline_point_name(const struct roofline *roofline, const struct roofline_point *point)
{
    const struct run *run = roofline->run;
    if (!point->loop)
        return xasprintf("region %s", run->regions.items[point->region].name);
    const char *function = run->functions.items[run->loops.items[point->loop].function].name;
    const char *file = run->files.items[point->place.file].path;
    if (!file || !point->place.line)
        return xasprintf("%s 0x%" PRIx64, function, run->loops.items[point->loop].address);
    return xasprintf("%s %s:%u", function, path_base(file), point->place.line);
}

const char *roofline_point_limit(const struct roofline_point *point)
{
    if (isnan(point->roof_gflops))
        return NULL;
    return point->is_compute_bound ? "arithmetic" : level_name(point->levels[point->busiest].level);
}
