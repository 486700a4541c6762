// Reads a sampled run. Each of its files has its own row for a function, and they count by time.
#include <math.h>

#include "analyze/why/internal.h"
#include "base/clock.h"
#include "base/text.h"
#include "run/states.h"

#define NOT_REPLAYED "the program was only sampled, and not replayed as `payoff run` does"
#define NOT_ALL_REPLAYED "some of these runs were only sampled, and not replayed"
#define NO_REASON "the run file holds no usable figures for it"

// What a row holds, from worst to best. A function's figures come from its best rows alone.
enum grade {
    GRADE_NONE,
    GRADE_POOLED,
    GRADE_SIMULATED,
    GRADE_MEASURED,
};

struct mean {
    double sum;
    double weight;
};

struct function_sums {
    enum grade grade;
    double time;            // in all files
    double unreplayed_time; // in those without replay's rows
    struct split_sum split;
    struct mean contention;
    struct mean ipc;
    struct mean core_ipc;
    struct mean apportioned;
    double chain_time; // of the core's
    double throughput_time;
    double problem_time; // of the row that gave the problem
};

struct site_key {
    uint32_t frame;
    uint32_t function;
    uint32_t part;
};

struct site_sums {
    double time;
    uint32_t datum;
    struct mean miss_rate;
    struct mean latency;
};

struct gap_key {
    const char *problem;
    uint64_t function;
};

MAP_TYPE(site_map, struct site_key, struct site_sums);
MAP_TYPE(gap_map, struct gap_key, double);

struct reader {
    struct why *why;
    const struct run *run;
    double time;                     // in all, in nanoseconds like the other times here
    struct function_sums *functions; // by id
    struct id_map rows;              // by file and function
    struct gap_map gaps;
};

static void mean_add(struct mean *mean, double value, double weight)
{
    if (isfinite(value)) {
        mean->sum += value * weight;
        mean->weight += weight;
    }
}

static double mean_of(struct mean mean)
{
    return mean.weight > 0 ? mean.sum / mean.weight : NAN;
}

static bool is_share(double value)
{
    return value >= 0 && value <= 1.001;
}

static enum grade grade_of(const struct run_replay *row)
{
    if (row->time <= 0 || !is_share(row->memory) || !is_share(row->branches) ||
        !is_share(row->fetch) || !is_share(row->core) ||
        !(row->memory + row->branches + row->fetch + row->core > 0))
        return GRADE_NONE;
    if (text_equal(row->basis, RUN_SPLIT_MEASURED))
        return GRADE_MEASURED;
    if (text_equal(row->basis, RUN_SPLIT_SIMULATED))
        return GRADE_SIMULATED;
    return text_equal(row->basis, RUN_SPLIT_POOLED) ? GRADE_POOLED : GRADE_NONE;
}

static void add_split(struct split_sum *sum, const struct run_replay *row)
{
    double parts[] = { row->memory, row->branches, row->fetch, row->core };
    split_sum_add(sum, parts, row->error, (double)row->time);
}

static size_t file_of(const struct run *run, enum run_table table, uint32_t id)
{
    return (size_t)(run_part_of_row(run, table, id) - run->parts.items);
}

static void add_samples(struct reader *reader)
{
    const struct run *run = reader->run;
    AUTO_FREE bool *is_replayed = new_array(bool, run->parts.count);
    run_foreach (row, &run->replays)
        is_replayed[file_of(run, RUN_REPLAYS, run_id(&run->replays, row))] = true;

    uint32_t time = run_find_metric(run, "time");
    run_foreach (total, &run->totals) {
        const struct run_context *context = &run->contexts.items[total->context];
        const char *state = run->states.items[context->state].name; // which gprof does not give
        if (total->metric != time || !total->samples || (state && state_named(state) != STATE_USER))
            continue;
        uint32_t frame = run->stacks.items[context->stack].frame;
        reader->why->frame_shares[frame] += (double)total->amount;
        if (!is_replayed[file_of(run, RUN_CONTEXTS, total->context)])
            reader->functions[run->frames.items[frame].function].unreplayed_time +=
                (double)total->amount;
    }
}

static void add_gap(struct reader *reader, const char *problem, uint32_t function, double time)
{
    *gap_map_get(&reader->gaps, (struct gap_key){ problem, function }, NULL) += time;
}

// Gives every function its time, and every nanosecond either a grade or a reason.
static void add_times(struct reader *reader)
{
    const struct run *run = reader->run;
    run_foreach (row, &run->replays) {
        if (row->time <= 0)
            continue;
        uint32_t id = run_id(&run->replays, row);
        *id_map_get(&reader->rows, file_of(run, RUN_REPLAYS, id) << 32 | row->function, NULL) = id;
        struct function_sums *sums = &reader->functions[row->function];
        enum grade grade = grade_of(row);
        sums->grade = MAX(sums->grade, grade);
        sums->time += (double)row->time;
        if (grade == GRADE_NONE || grade == GRADE_SIMULATED)
            add_gap(reader, row->problem ?: NO_REASON, row->function, (double)row->time);
    }
    const char *unreplayed = reader->why->was_attempted ? NOT_ALL_REPLAYED : NOT_REPLAYED;
    for (uint32_t id = 1; id < run->functions.count; id++) {
        struct function_sums *sums = &reader->functions[id];
        sums->time += sums->unreplayed_time;
        reader->time += sums->time;
        if (sums->unreplayed_time > 0) {
            add_gap(reader, unreplayed, id, sums->unreplayed_time);
            why_enter(reader->why, id)->problem = unreplayed;
        } else if (sums->time > 0) {
            why_enter(reader->why, id);
        }
    }
}

static void add_best_row(struct function_sums *sums, const struct run_replay *row,
                         struct why_code *code)
{
    double time = (double)row->time;
    if (time > sums->problem_time) {
        sums->problem_time = time;
        code->problem = sums->grade == GRADE_MEASURED ? NULL : row->problem ?: NO_REASON;
    }
    if (sums->grade < GRADE_SIMULATED)
        return;
    add_split(&sums->split, row);
    code->windows += row->windows;
    mean_add(&sums->contention, row->contention, time);
    mean_add(&sums->ipc, row->ipc, time);
    mean_add(&sums->core_ipc, row->core_ipc, time * row->core);
    mean_add(&sums->apportioned, row->is_apportioned, time);
    if (text_equal(row->core_limit, RUN_CORE_DEPENDENCY))
        sums->chain_time += time * row->core;
    else if (text_equal(row->core_limit, RUN_CORE_THROUGHPUT))
        sums->throughput_time += time * row->core;
}

static void conclude_function(const struct reader *reader, struct why_code *code)
{
    const struct function_sums *sums = &reader->functions[code->function];
    code->seconds = sums->time / (double)NS_PER_S;
    code->share = sums->time / reader->time;
    code->split = split_sum_mean(&sums->split,
                                 sums->grade == GRADE_MEASURED ? BASIS_MEASURED : BASIS_SIMULATED);
    code->is_pooled = sums->grade == GRADE_POOLED;
    code->is_apportioned = mean_of(sums->apportioned) > 0.5;
    code->contention = mean_of(sums->contention);
    code->ipc = mean_of(sums->ipc);
    code->core_ipc = mean_of(sums->core_ipc);
    if (sums->chain_time + sums->throughput_time > 0)
        code->core_limit =
            sums->chain_time > sums->throughput_time ? RUN_CORE_DEPENDENCY : RUN_CORE_THROUGHPUT;
}

static void read_functions(struct reader *reader)
{
    run_foreach (row, &reader->run->replays) {
        struct function_sums *sums = &reader->functions[row->function];
        if (row->time > 0 && grade_of(row) == sums->grade)
            add_best_row(sums, row, why_enter(reader->why, row->function));
    }
    vec_foreach (code, &reader->why->functions)
        conclude_function(reader, code);
}

// The pooled rows of a file all repeat one measurement, so their errors do not average out.
static void read_pool(struct reader *reader, struct split_sum *measured)
{
    const struct run *run = reader->run;
    AUTO_FREE struct split_sum *by_file = new_array(struct split_sum, run->parts.count);
    AUTO_FREE double *errors = new_array(double, run->parts.count);
    run_foreach (row, &run->replays) {
        if (grade_of(row) != GRADE_POOLED)
            continue;
        size_t file = file_of(run, RUN_REPLAYS, run_id(&run->replays, row));
        add_split(&by_file[file], row);
        errors[file] = row->error;
    }
    struct split_sum pool = { 0 };
    for (size_t file = 1; file < run->parts.count; file++) {
        if (!(by_file[file].weight > 0))
            continue;
        struct why_split split = split_sum_mean(&by_file[file], BASIS_MEASURED);
        split_sum_add(&pool, split.parts, errors[file], by_file[file].weight);
        split_sum_add(measured, split.parts, errors[file], by_file[file].weight);
    }
    reader->why->pool.share = pool.weight / reader->time;
    reader->why->pool.split = split_sum_mean(&pool, BASIS_MEASURED);
    vec_foreach (code, &reader->why->functions)
        reader->why->pool.function_count += code->is_pooled;
}

static void read_program(struct reader *reader)
{
    struct split_sum measured = { 0 }, simulated = { 0 };
    run_foreach (row, &reader->run->replays) {
        if (grade_of(row) == GRADE_MEASURED)
            add_split(&measured, row);
        else if (grade_of(row) == GRADE_SIMULATED)
            add_split(&simulated, row);
    }
    read_pool(reader, &measured);
    struct why *why = reader->why;
    why->seconds = reader->time / (double)NS_PER_S;
    why->covered = measured.weight / reader->time;
    why->split = measured.weight > 0 ? split_sum_mean(&measured, BASIS_MEASURED)
                                     : split_sum_mean(&simulated, BASIS_SIMULATED);
    for (size_t frame = 0; frame < reader->run->frames.count; frame++)
        why->frame_shares[frame] /= reader->time;
}

static void read_gaps(struct reader *reader)
{
    AUTO(id_map_deinit) struct id_map by_problem = { 0 };
    AUTO_VEC VEC(double) largest = { 0 };
    vec_foreach (entry, &reader->gaps) {
        uint32_t at = id_map_position(&by_problem, (uintptr_t)entry->key.problem);
        vec_resize(&reader->why->gaps, by_problem.count);
        vec_resize(&largest, by_problem.count);
        struct why_gap *gap = &reader->why->gaps.items[at];
        gap->problem = entry->key.problem;
        gap->share += entry->value / reader->time;
        gap->function_count++;
        if (entry->value > largest.items[at]) {
            largest.items[at] = entry->value;
            gap->function = (uint32_t)entry->key.function;
        }
    }
}

// The time of the function in the file that a site or gain came from. 0 unless that file
// is among those that give the function its split.
static double weight_of(const struct reader *reader, enum run_table table, uint32_t id,
                        uint32_t function)
{
    const uint32_t *found =
        id_map_find(&reader->rows, file_of(reader->run, table, id) << 32 | function);
    const struct run_replay *row = &reader->run->replays.items[found ? *found : 0];
    enum grade grade = grade_of(row);
    return grade >= GRADE_SIMULATED && grade == reader->functions[function].grade
               ? (double)row->time
               : 0;
}

static void read_sites(struct reader *reader)
{
    const struct run *run = reader->run;
    AUTO(site_map_deinit) struct site_map sites = { 0 };
    run_foreach (row, &run->replay_sites) {
        double time = row->share * weight_of(reader, RUN_REPLAY_SITES,
                                             run_id(&run->replay_sites, row), row->function);
        bool is_memory = text_equal(row->kind, RUN_SITE_MEMORY);
        if (!is_share(row->share) || !(time > 0) ||
            !(is_memory || text_equal(row->kind, RUN_SITE_BRANCH)))
            continue;
        struct site_key key = { row->frame, row->function, is_memory ? WHY_MEMORY : WHY_BRANCHES };
        struct site_sums *sums = site_map_get(&sites, key, NULL);
        if (!sums->datum || (row->datum && time > sums->time))
            sums->datum = row->datum;
        sums->time += time;
        mean_add(&sums->miss_rate, row->miss_rate, time);
        mean_add(&sums->latency, row->latency, time);
    }
    vec_foreach (site, &sites) {
        uint32_t function = site->key.function;
        struct why_code *code = why_enter(reader->why, function);
        vec_push(&code->sites,
                 (struct why_site){
                     .part = site->key.part,
                     .frame = site->key.frame,
                     .datum = site->value.datum,
                     .share = site->value.time / reader->functions[function].split.weight,
                     .miss_rate = mean_of(site->value.miss_rate),
                     .latency = mean_of(site->value.latency),
                 });
    }
}

// Until they are all added, a gain's share and error hold weighted sums.
static void read_gains(struct reader *reader)
{
    const struct run *run = reader->run;
    struct why *why = reader->why;
    AUTO(id_map_deinit) struct id_map positions = { 0 };
    run_foreach (row, &run->replay_gains) {
        double weight = weight_of(reader, RUN_REPLAY_GAINS, run_id(&run->replay_gains, row),
                                  run->frames.items[row->frame].function);
        bool is_l2 = text_equal(row->kind, RUN_GAIN_L2);
        if (!(weight > 0) || !(fabs(row->share) <= 1) ||
            !(is_l2 || text_equal(row->kind, RUN_GAIN_PREFETCH)))
            continue;
        uint32_t at = id_map_position(&positions, (uint64_t)row->frame << 1 | is_l2);
        vec_resize(&why->gains, positions.count);
        struct why_timed_gain *timed = &why->gains.items[at];
        timed->is_l2 = is_l2;
        timed->weight += weight;
        timed->gain.frame = row->frame;
        timed->gain.share += weight * row->share;
        timed->gain.error = hypot(timed->gain.error, weight * row->error);
        timed->gain.is_bound |= row->is_bound;
    }
    vec_foreach (timed, &why->gains) {
        timed->gain.share /= timed->weight;
        timed->gain.error /= timed->weight;
        uint32_t function = run->frames.items[timed->gain.frame].function;
        why_offer_gain(why_enter(why, function), timed->gain, timed->is_l2);
    }
}

void why_read_replays(struct why *why)
{
    AUTO_FREE struct function_sums *functions =
        new_array(struct function_sums, why->run->functions.count);
    struct reader reader = { why, why->run, .functions = functions };
    why->was_attempted = why->run->replays.count > 1;
    add_samples(&reader);
    add_times(&reader);
    if (reader.time > 0) {
        read_functions(&reader);
        read_program(&reader);
        read_gaps(&reader);
        read_sites(&reader);
        read_gains(&reader);
    } else {
        why->problem = "no sample found the program running its own code";
    }
    id_map_deinit(&reader.rows);
    gap_map_deinit(&reader.gaps);
}
