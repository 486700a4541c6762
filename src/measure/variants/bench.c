#include "measure/variants/bench.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "machine/stopwatch.h"

#define COUNTING_BURSTS 5
#define ACCESS_LOG_RINGS 8
#define BURSTS_BETWEEN_RINGS 2
#define CHECK_BURSTS 3
#define LEAST_ROUNDS 5
#define LEAST_PATIENCE_NS (150 * NS_PER_MS)

// A trial that ends with fewer new rounds than this is a setback.
#define GOOD_PROGRESS 2
#define MOST_SETBACKS 3

// Once a variant has a figure, a fresh trial for more rounds may cost one of so many parts of what
// time is left.
#define PARTS_FOR_REOPENING 20

// One of so many parts of a loop's time may go on waiting for its threads to get a CPU.
#define PARTS_FOR_LATECOMERS 10

// Reading the clock around an instance that is shorter than this would disturb it.
#define LONG_INSTANCE_NS 600

// A batch tells a loop's time only where the loop is this much of it.
#define BATCH_SHARE 0.4

// That share is sampled, so a batch may seem to save this much more than all of the loop's time.
#define SHARE_ERROR 0.2
#define LEAST_BATCHED_RATIO 0.02

// The unchanged loop has drifted if its time has moved by this factor.
#define DRIFT 1.3

void bench_deinit(struct bench *bench)
{
    harness_close(&bench->harness);
    access_log_deinit(&bench->access_log);
    vec_deinit(&bench->costs);
    vec_deinit(&bench->ghz);
}

static bool is_batched(const struct bench *bench)
{
    return text_equal(bench->meter, RUN_METER_BATCHED);
}

static struct error *install(struct bench *bench, const struct plan *plan, unsigned conditions,
                             struct version *version)
{
    return harness_install(&bench->harness, plan, is_batched(bench) ? COPY_BATCHED : COPY_TIMED,
                           conditions, version);
}

static struct error *install_unchanged(struct bench *bench, enum copy_kind kind,
                                       struct version *version)
{
    AUTO(plan_deinit) struct plan plan = plan_make(&bench->access_log, (struct recipe){ 0 });
    return harness_install(&bench->harness, &plan, kind, 0, version);
}

// Nanoseconds for an iteration or, where instances are short, for an instance.
static struct error *time_burst(struct bench *bench, const struct version *version,
                                struct double_vec *costs)
{
    struct reading reading;
    TRY(harness_burst(&bench->harness, version, &reading));
    bool is_long = text_equal(bench->meter, RUN_METER_TIMED);
    vec_push(costs, reading.ns / fmax(is_long ? reading.iterations : reading.entries, 1));
    return NULL;
}

static struct error *time_bursts(struct bench *bench, const struct version *version, unsigned count,
                                 struct double_vec *costs)
{
    while (count--)
        TRY(time_burst(bench, version, costs));
    return NULL;
}

static void conclude_counting(struct bench *bench, const struct reading *sum, double instance_ns)
{
    // Each burst begins and ends amid an instance.
    bench->trips = sum->exits >= COUNTING_BURSTS ? sum->iterations / sum->exits : NAN;
    bench->iterations_per_entry = sum->iterations / sum->entries;
    bench->threads = (unsigned)bench->harness.workers.count;
    if (instance_ns >= LONG_INSTANCE_NS)
        bench->meter = RUN_METER_TIMED;
    else
        bench->meter =
            bench->item->local_share < BATCH_SHARE ? RUN_METER_FENCED : RUN_METER_BATCHED;
    bench->has_subnormals = harness_saw_subnormals(&bench->harness);
    bench->flushes = !bench->has_subnormals;
}

// The counting bursts are over sooner than a time slice, so a thread may have sat them all out.
static struct error *await_latecomers(struct bench *bench, const struct version *counting,
                                      const struct u64_vec *cpu_times)
{
    uint64_t now = clock_now();
    uint64_t limit = now + (MAX(bench->deadline, now) - now) / PARTS_FOR_LATECOMERS;
    struct reading reading;
    while (clock_now() < limit && harness_has_latecomer(&bench->harness, counting, cpu_times))
        TRY(harness_burst(&bench->harness, counting, &reading));
    return NULL;
}

static struct error *count_iterations(struct bench *bench)
{
    struct harness *harness = &bench->harness;
    struct version counting;
    TRY(install_unchanged(bench, COPY_COUNTING, &counting));
    AUTO_VEC struct u64_vec cpu_times = { 0 };
    harness_read_cpu_times(harness, &cpu_times);
    struct reading sum = { 0 };
    AUTO_VEC struct double_vec instances = { 0 };
    harness->patience = 2 * bench->item->wait + 2 * LEAST_PATIENCE_NS;
    for (int i = 0; i < (bench->meter ? 2 : COUNTING_BURSTS); i++) {
        struct reading reading;
        TRY(harness_burst(harness, &counting, &reading));
        sum.iterations += reading.iterations;
        sum.entries += reading.entries;
        sum.exits += reading.exits;
        vec_push(&instances, reading.ns / reading.entries);
    }
    TRY(await_latecomers(bench, &counting, &cpu_times));
    harness->patience = MAX(LEAST_PATIENCE_NS, bench->item->wait);
    harness_find_workers(harness, &counting);
    if (!bench->meter)
        conclude_counting(bench, &sum, quantile_median(&instances));
    return NULL;
}

static struct error *open_harness(struct bench *bench)
{
    uint64_t began = clock_now();
    harness_close(&bench->harness);
    bench->is_spoilt = true;
    TRY(harness_open(&bench->harness, bench->item->snapshot, bench->subject, bench->deadline));
    TRY(count_iterations(bench));
    TRY(install_unchanged(bench, is_batched(bench) ? COPY_BATCHED : COPY_TIMED, &bench->reference));
    bench->is_spoilt = bench->is_used = false;
    bench->opening_time = clock_now() - began;
    return NULL;
}

// The rings are spread out in time, so that they see more of a large array.
static struct error *take_rings(struct bench *bench)
{
    struct version recording;
    TRY(install_unchanged(bench, COPY_ACCESS_LOG, &recording));
    for (int ring = 0; ring < ACCESS_LOG_RINGS; ring++) {
        TRY(time_bursts(bench, &bench->reference, BURSTS_BETWEEN_RINGS, &bench->costs));
        vec_push(&bench->ghz, stopwatch_ghz());
        TRY(harness_take_ring(&bench->harness, &recording, &bench->access_log));
    }
    return NULL;
}

struct error *bench_start(struct bench *bench)
{
    bench->access_log = access_log_of(bench->subject);
    TRY(open_harness(bench));
    struct error *error = take_rings(bench);
    for (size_t before = 0; error && bench->costs.count < LEAST_ROUNDS;) {
        if (bench->costs.count == before)
            return error;
        before = bench->costs.count;
        error_destroy(error);
        TRY(open_harness(bench));
        error = take_rings(bench);
    }
    bench->is_spoilt = !succeeded(error);

    // The trial waits meanwhile, lest it run to the end of the loop's phase.
    bench->is_spoilt |= trial_stop(bench->harness.trial).state != TRIAL_RUNNING;
    access_log_follow_accesses(&bench->access_log);
    access_log_form_groups(&bench->access_log);
    harness_find_mappings(&bench->harness, &bench->access_log);
    if (!bench->is_spoilt)
        trial_resume(bench->harness.trial);
    return NULL;
}

// The timings of one attempt at a variant.
struct match {
    struct double_vec before; // of the unchanged loop, with the variant yet to run
    struct double_vec unchanged;
    struct double_vec changed;
};

static void match_deinit(struct match *match)
{
    vec_deinit(&match->before);
    vec_deinit(&match->unchanged);
    vec_deinit(&match->changed);
}

// Whether all of a few timings lie well outside the middle half of many. Sorts them.
static bool stand_apart(struct double_vec *few, struct double_vec *many)
{
    return quantile(few, 0) > DRIFT * quantile(many, 0.75) ||
           quantile(few, 1) * DRIFT < quantile(many, 0.25);
}

static struct error *check_harness(struct bench *bench, struct match *match)
{
    bench->harness.flushes = bench->flushes;
    match->before.count = 0;
    return time_bursts(bench, &bench->reference, CHECK_BURSTS, &match->before);
}

// Leaves a harness in which the unchanged loop takes as long as it first did, or else a fresh one.
static struct error *ready_harness(struct bench *bench, struct match *match)
{
    if (!bench->is_spoilt && succeeded(check_harness(bench, match)) &&
        !(bench->is_used && stand_apart(&match->before, &bench->costs)))
        return NULL;
    TRY(open_harness(bench));
    return check_harness(bench, match);
}

static struct error *take_turns(struct bench *bench, const struct version *variant, unsigned rounds,
                                struct match *match)
{
    while (rounds--) {
        TRY(time_burst(bench, variant, &match->changed));
        TRY(time_burst(bench, &bench->reference, &match->unchanged));
        vec_push(&bench->ghz, stopwatch_ghz());
    }
    return NULL;
}

// Huge pages cannot be given back, so there are no turns to take.
static struct error *run_with_huge_pages(struct bench *bench, const struct version *variant,
                                         unsigned rounds, struct match *match)
{
    TRY(time_bursts(bench, &bench->reference, rounds, &match->before));
    TRY(harness_make_huge(&bench->harness, &bench->access_log));
    bench->is_spoilt = true;

    // The data has moved, and must come back into the caches.
    AUTO_VEC struct double_vec cold = { 0 };
    TRY(time_bursts(bench, variant, rounds, &cold));
    return time_bursts(bench, variant, rounds, &match->changed);
}

static double ratio_of(const struct bench *bench, double changed, double unchanged)
{
    if (!is_batched(bench))
        return changed / unchanged;
    double saved = 1 - changed / unchanged;
    return 1 - saved / bench->item->local_share;
}

static bool has_drifted(struct match *match)
{
    size_t size = match->unchanged.count * sizeof(double);
    if (!size)
        return true;
    AUTO_VEC struct double_vec later = { xmemdup(match->unchanged.items, size),
                                         match->unchanged.count, match->unchanged.count };
    return stand_apart(&match->before, &later);
}

// The unchanged loop's time, once that has drifted. Flushing speeds it up for good, by ridding its
// data of subnormals. If it sped up otherwise, caches may have warmed, which is no variant's gain.
static double fair_reference(struct match *match, unsigned conditions)
{
    double before = quantile_median(&match->before);
    if (!match->unchanged.count || (conditions & WITH(FTZ)))
        return before;
    return fmin(before, quantile_median(&match->unchanged));
}

static void add_ratios(struct bench *bench, struct match *match, unsigned conditions,
                       bool keeps_cost, struct double_vec *ratios)
{
    bool is_paired = !has_drifted(match);
    size_t count = is_paired ? match->unchanged.count : match->changed.count;
    double reference = is_paired || !count ? NAN : fair_reference(match, conditions);
    for (size_t i = 0; i < count; i++) {
        double unchanged = is_paired ? match->unchanged.items[i] : reference;
        vec_push(ratios, ratio_of(bench, match->changed.items[i], unchanged));
        if (is_paired && keeps_cost)
            vec_push(&bench->costs, unchanged);
    }
    bench->is_spoilt |= !is_paired && match->changed.count;
}

static struct error *attempt(struct bench *bench, const struct plan *plan, unsigned conditions,
                             unsigned rounds, struct double_vec *ratios, bool *is_worth_retrying)
{
    AUTO(match_deinit) struct match match = { 0 };
    struct version variant;
    *is_worth_retrying = false;
    TRY(ready_harness(bench, &match));
    TRY(install(bench, plan, conditions, &variant));

    bool was_used = bench->is_used;
    bench->is_used = true;
    struct error *error = conditions & WITH(HUGE)
                              ? run_with_huge_pages(bench, &variant, rounds, &match)
                              : take_turns(bench, &variant, rounds, &match);
    add_ratios(bench, &match, conditions, !was_used, ratios);
    bool is_broken =
        error && (bench->harness.outcome.state != TRIAL_RUNNING || !(conditions & WITH(HUGE)));
    bench->is_spoilt |= is_broken || plan_scribbles(plan);

    // An earlier variant may be to blame, or the loop's phase may just have ended.
    *is_worth_retrying = is_broken && (was_used || match.changed.count);
    return error;
}

// Whether a fresh trial that gets as far as the last would be worth its time.
static bool may_go_on(const struct bench *bench, const struct double_vec *ratios, unsigned setbacks)
{
    uint64_t share = ratios->count < LEAST_ROUNDS ? 1 : PARTS_FOR_REOPENING;
    return setbacks < MOST_SETBACKS && clock_now() + share * bench->opening_time < bench->deadline;
}

struct error *bench_compare(struct bench *bench, const struct plan *plan, unsigned conditions,
                            unsigned rounds, struct double_vec *ratios)
{
    size_t goal = ratios->count + rounds;
    for (unsigned setbacks = 0; ratios->count < goal;) {
        size_t before = ratios->count;
        bool is_worth_retrying;
        AUTO_PTR(error_destroy)
        struct error *error =
            attempt(bench, plan, conditions, (unsigned)(goal - before), ratios, &is_worth_retrying);
        setbacks += ratios->count < before + GOOD_PROGRESS;
        if (error && !(is_worth_retrying && may_go_on(bench, ratios, setbacks)))
            return ratios->count < LEAST_ROUNDS ? take(&error) : NULL;
    }
    return NULL;
}

struct error *bench_judge(const struct bench *bench, struct double_vec *ratios,
                          struct run_variant *result)
{
    double ratio = quantile_median(ratios);
    if (ratio < -SHARE_ERROR)
        return error_new("its wrong results changed the work that is done outside the loop");
    result->ratio = is_batched(bench) ? fmax(ratio, LEAST_BATCHED_RATIO) : ratio;
    result->spread = quantile_spread(ratios);
    result->rounds = (uint32_t)ratios->count;
    return NULL;
}

void bench_sum_up(struct bench *bench, struct run_experiment *result)
{
    double cost = quantile_median(&bench->costs);
    result->meter = bench->meter;
    result->spread = quantile_spread(&bench->costs) / cost;
    result->ns = cost;
    if (!text_equal(bench->meter, RUN_METER_TIMED))
        result->ns /= bench->iterations_per_entry;
    if (is_batched(bench))
        result->ns *= bench->item->local_share;
    result->cycles = result->ns * quantile_median(&bench->ghz);
    result->trips = bench->trips;
    result->threads = bench->threads;
    result->has_subnormals = bench->has_subnormals;
}
