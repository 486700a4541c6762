#include "analyze/loops/behaviour.h"

#include <math.h>

#include "base/text.h"

// A window that only touched a loop may have seen part of an iteration.
#define LEAST_WINDOWED_ITERATIONS 20
#define LEAST_WINDOWED_INSTANCES 3

#define REUSE_BITS_UNIT 256

static const struct {
    const char *name;
    const char *metrics[2];
} rate_sources[RATE_COUNT] = {
    [RATE_INSTRUCTIONS] = { "instructions", { "Ir" } },
    [RATE_FLOPS] = { "flops", { "flops" } },
    [RATE_BYTES_LOADED] = { "bytes_loaded", { "bytes_loaded" } },
    [RATE_BYTES_STORED] = { "bytes_stored", { "bytes_stored" } },
    [RATE_ACCESSES] = { "accesses", { "Dr", "Dw" } },
    [RATE_L1_MISSES] = { "l1_misses", { "D1mr", "D1mw" } },
    [RATE_L2_MISSES] = { "l2_misses", { "D2mr", "D2mw" } },
    [RATE_LL_MISSES] = { "ll_misses", { "DLmr", "DLmw" } },
    [RATE_COMPULSORY] = { "compulsory", { "compulsory" } },
    [RATE_CAPACITY] = { "capacity", { "capacity" } },
    [RATE_CONFLICT] = { "conflict", { "conflict" } },
    [RATE_MISALIGNED] = { "misaligned", { "misaligned" } },
    [RATE_TLB1_MISSES] = { "dtlb1_misses", { "dtlb1_misses" } },
    [RATE_TLB2_MISSES] = { "dtlb2_misses", { "dtlb2_misses" } },
    [RATE_BRANCHES] = { "branches", { "Bc", "Bi" } },
    [RATE_MISPREDICTIONS] = { "mispredictions", { "Bcm", "Bim" } },
};

const char *loop_rate_name(enum loop_rate rate)
{
    return rate_sources[rate].name;
}

// The sums of a loop's totals, by metric.
MAP_TYPE(loop_sums, uint32_t, double *);

static void sum_by_loop(const struct run *run, struct arena *arena, struct loop_sums *sums)
{
    run_foreach (total, &run->totals) {
        uint32_t loop = run_stack_frame(run, run->contexts.items[total->context].stack)->loop;
        if (!loop || run->metrics.items[total->metric].is_sampled)
            continue;
        double **sum = loop_sums_get(sums, loop, NULL);
        if (!*sum)
            *sum = arena_array(arena, double, run->metrics.count);
        (*sum)[total->metric] += (double)total->amount;
    }
}

static double amount_of(const struct run *run, const double *sums, const char *name)
{
    uint32_t metric = run_find_metric(run, name);
    return metric && !run->metrics.items[metric].is_sampled ? sums[metric] : NAN;
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

static double count_single_flops(const struct run *run, const double *sums)
{
    double count = 0;
    run_foreach (metric, &run->metrics) {
        if (text_starts_with(metric->name, "flops_single_"))
            count += sums[run_id(&run->metrics, metric)];
    }
    return count;
}

static void describe(const struct run *run, const double *sums, struct loop_behaviour *behaviour)
{
    for (enum loop_rate rate = 0; rate < RATE_COUNT; rate++) {
        double amount = 0;
        array_foreach (name, rate_sources[rate].metrics)
            amount += *name ? amount_of(run, sums, *name) : 0;
        behaviour->rates[rate] = amount / behaviour->iterations;
    }
    static const char *const write_metrics[] = { "D1mw", "D2mw", "DLmw" };
    for (size_t i = 0; i < ARRAY_SIZE(write_metrics); i++)
        behaviour->write_misses[i] = amount_of(run, sums, write_metrics[i]) / behaviour->iterations;
    behaviour->is_single_precision =
        count_single_flops(run, sums) > amount_of(run, sums, "flops") / 2;
    behaviour->most_ll_misses = behaviour->rates[RATE_LL_MISSES];
    if (amount_of(run, sums, "doubtful_ll_misses") > NOTABLE_MISSES * behaviour->iterations)
        behaviour->rates[RATE_LL_MISSES] = NAN;
    behaviour->mean_trips = ratio(behaviour->iterations, amount_of(run, sums, "loop_entries"));
    behaviour->line_use =
        ratio(amount_of(run, sums, "bytes_used"), amount_of(run, sums, "bytes_fetched"));
    // A line that was fetched before counting began may be used after.
    if (behaviour->line_use > 1)
        behaviour->line_use = 1;
    double bits = ratio(amount_of(run, sums, "reuse_bits"), amount_of(run, sums, "reuses"));
    behaviour->reuse_distance = exp2(bits / REUSE_BITS_UNIT);
    array_foreach (decile, behaviour->deciles)
        *decile = NAN;
}

VEC_TYPE(trip_vec, struct run_trip);

static int compare_trips(const void *left, const void *right)
{
    const struct run_trip *a = left;
    const struct run_trip *b = right;
    return COMPARE(a->frame, b->frame) ?: COMPARE(a->iterations, b->iterations);
}

// Whole instances give a truer mean than a window's counts, which end in the midst of one.
static void set_deciles(const struct run_trip *first, const struct run_trip *end,
                        struct loop_behaviour *behaviour)
{
    double instances = 0;
    double iterations = 0;
    for (const struct run_trip *trip = first; trip < end; trip++) {
        instances += (double)trip->instances;
        iterations += (double)trip->instances * (double)trip->iterations;
    }
    if (behaviour->is_estimate && instances < LEAST_WINDOWED_INSTANCES)
        return;
    if (behaviour->is_estimate)
        behaviour->mean_trips = iterations / instances;
    double passed = 0;
    size_t next = 0;
    for (const struct run_trip *trip = first; trip < end; trip++) {
        passed += (double)trip->instances;
        for (; next < DECILE_COUNT && 10 * passed >= (double)(next + 1) * instances; next++)
            behaviour->deciles[next] = (double)trip->iterations;
    }
}

static struct loop_behaviour *behaviour_at(const struct loop_behaviours *behaviours,
                                           const struct run *run, uint32_t frame)
{
    return loop_behaviours_find(behaviours, run->frames.items[frame].loop);
}

static void add_deciles(struct loop_behaviours *behaviours, const struct run *run)
{
    AUTO_VEC struct trip_vec trips = { 0 };
    run_foreach (trip, &run->trips)
        vec_push(&trips, *trip);
    vec_sort(&trips, compare_trips);
    const struct run_trip *first = trips.items;
    vec_foreach (trip, &trips) {
        if (trip < vec_last(&trips) && trip[1].frame == trip->frame)
            continue;
        struct loop_behaviour *behaviour = behaviour_at(behaviours, run, trip->frame);
        if (behaviour)
            set_deciles(first, trip + 1, behaviour);
        first = trip + 1;
    }
}

static int compare_strides(const void *a, const void *b)
{
    return COMPARE(((const struct loop_stride *)a)->address,
                   ((const struct loop_stride *)b)->address);
}

static void add_strides(struct loop_behaviours *behaviours, const struct run *run)
{
    vec_foreach (entry, &run->stride_by_frame) {
        const struct run_stride *stride = &run->strides.items[entry->value];
        struct loop_behaviour *behaviour = behaviour_at(behaviours, run, stride->frame);
        if (behaviour)
            vec_push(
                &behaviour->strides,
                (struct loop_stride){ run->frames.items[stride->frame].address, stride->bytes });
    }
    vec_foreach (entry, behaviours)
        vec_sort(&entry->value.strides, compare_strides);
}

void behaviours_init(struct loop_behaviours *behaviours, const struct run *run)
{
    *behaviours = (struct loop_behaviours){ 0 };
    uint32_t iterations = run_find_metric(run, "loop_iterations");
    if (!iterations)
        return;
    bool is_estimate = run->metrics.items[iterations].basis == BASIS_WINDOWED;
    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO(loop_sums_deinit) struct loop_sums sums = { 0 };
    sum_by_loop(run, &arena, &sums);
    vec_foreach (loop, &sums) {
        struct loop_behaviour behaviour = { is_estimate, .iterations = loop->value[iterations] };
        if (behaviour.iterations < (is_estimate ? LEAST_WINDOWED_ITERATIONS : 1))
            continue;
        describe(run, loop->value, &behaviour);
        *loop_behaviours_get(behaviours, loop->key, NULL) = behaviour;
    }
    add_deciles(behaviours, run);
    add_strides(behaviours, run);
}

void behaviours_deinit(struct loop_behaviours *behaviours)
{
    vec_foreach (entry, behaviours)
        vec_deinit(&entry->value.strides);
    loop_behaviours_deinit(behaviours);
}
