#include "measure/replay/results.h"

#include <math.h>

#include "catalog/data.h"
#include "measure/replay/what_if.h"

#define FEWEST_WINDOWS 15
#define LARGEST_ERROR 0.06
#define LARGEST_POOLED_SHARE 0.05 // of all user time
#define FEWEST_POOLED_WINDOWS 30
#define LEAST_CHAIN_SHARE 0.6 // of the core's time
#define MOST_CHAINED_IPC 3.0
#define LEAST_BUSY_IPC 1.0
#define MOST_IPC 8.0
#define LEAST_SITE_SHARE 0.005
#define LEAST_CHASE_SHARE 0.4 // of an access's lines

struct results {
    struct run_writer *writer;
    const struct replay_study *study;
    struct split split;
    struct function_split pool;
    double tick_ns;
};

static void results_deinit(struct results *results)
{
    split_deinit(&results->split);
}

// Windows that diverge or are interrupted need not be like the rest, so most must be good.
static bool is_mostly_dropped(const struct function_split *function)
{
    return function->dropped > 2 * function->windows;
}

static bool has_own_split(const struct results *results, uint32_t id)
{
    const struct function_split *function = &results->split.functions.items[id];
    return user_profile_share(&results->study->profile, id) > 0 && !is_mostly_dropped(function) &&
           function->windows >= FEWEST_WINDOWS && function_split_error(function) <= LARGEST_ERROR;
}

static bool is_poolable(const struct results *results, uint32_t id)
{
    const struct function_split *function = &results->split.functions.items[id];
    return !has_own_split(results, id) && function->windows && !is_mostly_dropped(function) &&
           user_profile_share(&results->study->profile, id) < LARGEST_POOLED_SHARE;
}

static void fill_pool(struct results *results)
{
    struct function_split *pool = &results->pool;
    for (uint32_t id = 1; id < results->split.functions.count; id++) {
        const struct function_split *function = &results->split.functions.items[id];
        if (!is_poolable(results, id))
            continue;
        for (unsigned cause = 0; cause < CAUSE_COUNT; cause++)
            pool->costs[cause] += function->costs[cause];
        pool->contention += function->contention;
        pool->unprobed += function->unprobed;
        pool->instructions += function->instructions;
        pool->chain += function->chain;
        pool->windows += function->windows;
    }
}

// A small function may run almost wholly in the shadow of its neighbours, and be given no time.
static double plausible_ipc(double ipc)
{
    return ipc <= MOST_IPC ? ipc : NAN;
}

// NULL for a core that is neither held by chains nor busy, as with atomics or microcode.
static const char *core_limit_of(const struct function_split *function)
{
    double core = function->costs[CAUSE_CORE];
    double ipc = function->instructions / core;
    if (function->chain >= LEAST_CHAIN_SHARE * core && ipc < MOST_CHAINED_IPC)
        return RUN_CORE_DEPENDENCY;
    return ipc >= LEAST_BUSY_IPC ? RUN_CORE_THROUGHPUT : NULL;
}

static void set_split(struct run_replay *row, const struct function_split *function)
{
    double time = causes_total(function->costs);
    double core = function->costs[CAUSE_CORE];
    row->memory = function->costs[CAUSE_MEMORY] / time;
    row->branches = function->costs[CAUSE_BRANCHES] / time;
    row->fetch = function->costs[CAUSE_FETCH] / time;
    row->core = core / time;
    row->contention =
        2 * function->unprobed < function->windows ? function->contention / time : NAN;
    row->error = function_split_error(function);
    row->ipc = plausible_ipc(function->instructions / time);
    row->core_ipc = plausible_ipc(function->instructions / core);
    row->core_limit = core_limit_of(function);
    row->is_apportioned = function->alone_time < time / 2;
}

static const char *problem_of(const struct results *results, uint32_t id)
{
    const struct function_split *function = &results->split.functions.items[id];
    const struct function_problems *problems = &results->study->problems.items[id];
    if (function->dropped > function->windows)
        return function->problem;
    if (function->windows >= FEWEST_WINDOWS)
        return "its windows differ too much for their number";
    return problems->obstacle ?: function->problem ?: problems->excuse;
}

static void write_function(const struct results *results, uint32_t id)
{
    const struct replay_study *study = results->study;
    const struct function_split *function = &results->split.functions.items[id];
    struct run_replay row = { .function = id,
                              .time = study->profile.functions[id].time,
                              .windows = function->windows };
    row.memory = row.branches = row.fetch = row.core = NAN;
    row.contention = row.error = row.ipc = row.core_ipc = NAN;
    bool is_learnt = predictor_learns_enough(study->predictor);
    if (has_own_split(results, id)) {
        set_split(&row, function);
        row.basis = is_learnt ? RUN_SPLIT_MEASURED : RUN_SPLIT_SIMULATED;
        row.problem = is_learnt ? NULL : "this processor's branch predictor learns too little";
    } else if (is_learnt && is_poolable(results, id) &&
               results->pool.windows >= FEWEST_POOLED_WINDOWS) {
        set_split(&row, &results->pool);
        row.basis = RUN_SPLIT_POOLED;
        row.problem = "it is too small to have enough windows of its own";
    } else {
        row.problem = problem_of(results, id);
    }
    run_writer_add(results->writer, RUN_REPLAYS, &row);
}

static uint32_t frame_of(const struct results *results, uint32_t site)
{
    const struct site *place = &results->study->sites.items[site].key;
    return catalog_frame_at(results->study->catalog, place->origin, place->address).id;
}

// Samples know the object; the code alone may know the field.
static uint32_t datum_of(const struct results *results, uint32_t site, uint32_t frame)
{
    const struct replay_study *study = results->study;
    const struct site *place = &study->sites.items[site].key;
    uint32_t datum = frame < study->profile.run->frames.count ? study->profile.data[frame] : 0;
    return datum ?: catalog_static_datum(study->catalog, place->origin, place->address);
}

static struct run_replay_site access_row(const struct results *results, uint32_t id)
{
    const struct site_split *site = &results->split.sites.items[id];
    uint32_t frame = frame_of(results, id);
    return (struct run_replay_site){
        .frame = frame,
        .function = results->study->sites.items[id].value,
        .kind = RUN_SITE_MEMORY,
        .share = site->memory,
        .datum = datum_of(results, id, frame),
        .miss_rate = fmin(site->misses / site->executions, 1),
        .latency = site->misses > 0 ? site->miss_ticks / site->misses * results->tick_ns : NAN,
    };
}

static struct run_replay_site branch_row(const struct results *results,
                                         const struct stall_map_entry *stall)
{
    const struct site_split *site = &results->split.sites.items[stall->key.site];
    return (struct run_replay_site){
        .frame = frame_of(results, stall->key.site),
        .function = stall->key.function,
        .kind = RUN_SITE_BRANCH,
        .share = stall->value,
        .miss_rate = site->mispredictions / site->executions,
        .latency = NAN,
    };
}

static int compare_sites(const void *a, const void *b)
{
    return COMPARE(((const struct run_replay_site *)b)->share,
                   ((const struct run_replay_site *)a)->share);
}

static void write_sites(const struct results *results)
{
    AUTO_VEC VEC(struct run_replay_site) rows = { 0 };
    for (uint32_t id = 0; id < results->split.sites.count; id++) {
        if (results->split.sites.items[id].memory >= LEAST_SITE_SHARE &&
            has_own_split(results, results->study->sites.items[id].value))
            vec_push(&rows, access_row(results, id));
    }
    vec_foreach (stall, &results->split.stalls) {
        if (stall->value >= LEAST_SITE_SHARE && has_own_split(results, stall->key.function))
            vec_push(&rows, branch_row(results, stall));
    }
    vec_sort(&rows, compare_sites);
    vec_foreach (row, &rows)
        run_writer_add(results->writer, RUN_REPLAY_SITES, row);
}

static void write_gains(const struct results *results)
{
    AUTO_VEC struct what_if_gain_vec gains = { 0 };
    what_ifs_conclude(results->study, &results->split, &gains);
    vec_foreach (gain, &gains) {
        const struct site_split *site = &results->split.sites.items[gain->site];
        if (!has_own_split(results, results->study->sites.items[gain->site].value))
            continue;
        bool is_prefetch = gain->treatment == REPLAY_PREFETCHED;
        struct run_replay_gain row = {
            frame_of(results, gain->site),
            is_prefetch ? RUN_GAIN_PREFETCH : RUN_GAIN_L2,
            gain->share,
            gain->error,
            gain->windows,
            is_prefetch && site->chases >= LEAST_CHASE_SHARE * site->lines,
        };
        run_writer_add(results->writer, RUN_REPLAY_GAINS, &row);
    }
}

void replay_write_results(struct run_writer *writer, const struct replay_study *study)
{
    AUTO(results_deinit)
    struct results results = { .writer = writer, .study = study, .tick_ns = study_tick_ns(study) };
    split_make(study, &results.split);
    fill_pool(&results);
    for (uint32_t id = 1; id < study->profile.run->functions.count; id++) {
        if (study->profile.functions[id].time)
            write_function(&results, id);
    }
    write_sites(&results);
    write_gains(&results);
}
