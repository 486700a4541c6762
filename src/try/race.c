#include "try/race.h"

#include <math.h>

#include "base/clock.h"
#include "try/files.h"
#include "try/rebuild.h"
#include "try/words.h"

// Starting a process takes about a millisecond, and varies by as much.
#define SHORTEST_SECONDS 0.01

// The first run, the profile, and three rounds of two.
#define FEWEST_RUNS 8

// How many times the baseline's time a run may take before it counts as hung.
#define PATIENCE 4
#define USERS_PATIENCE 20
#define SPARE_SECONDS 2

// The share of the budget that rebuilding everything with -g may take.
#define LINES_BUDGET_SHARE 0.1

// A verdict's range is narrow enough at this error, or at this part of the gain.
#define FINE_ERROR 0.025
#define FINE_ERROR_PER_GAIN 0.1
#define MOST_REFINING_ROUNDS 12

// Where another candidate is the one to beat, the baseline runs only so often, for the report.
#define BASELINE_ROUNDS 2

#define LARGEST_SUSPECT (16 * MIB)

// A program's own clock leaves out its start, where most of its few calls are made.
#define STARTING_OVERHEAD 0.005
#define MOST_OVERHEAD 0.9

static void report(struct race *race, const char *activity, const struct candidate *candidate)
{
    race->on_progress(race->context, activity, candidate);
}

static struct error *baseline_error(const char *problem, const char *log)
{
    return error_new("the program cannot be tried as it is: %s%s%s", problem, log ? "\n" : "",
                     log ?: "");
}

static struct error *check_baseline(const struct race *race, const struct run_result *result)
{
    if (result->problem)
        return baseline_error(result->problem, result->log);
    AUTO_FREE char *problem = NULL;
    if (result->check_failure)
        problem = xasprintf("%s. Mend --check so that the unchanged program passes it",
                            result->check_failure);
    else if (result->outcome.status && !race->runner->options.check)
        problem = xasprintf("it ended with status %d. Mend the command; give its standard input "
                            "with --input; or, if that status is right, judge it with --check",
                            result->outcome.status);
    return problem ? baseline_error(problem, result->log) : NULL;
}

struct error *race_begin(struct race *race, double tolerance)
{
    struct scratch *scratch = race->project->scratch;
    double left = scratch_seconds_left(scratch);
    struct run_request request = { .timeout = left / FEWEST_RUNS, .is_watched = true };
    // A little longer, so that the user can be told how long it takes.
    request.timeout *= 2;
    AUTO(run_result_deinit) struct run_result result = { 0 };
    report(race, "Running", NULL);
    TRY(runner_run(race->runner, &request, &result));
    double seconds = race->first_seconds = result.outcome.seconds;
    if (result.outcome.ending == ENDED_BY_USER)
        return error_new("interrupted during the first run, before anything was tried");
    if (result.outcome.ending == ENDED_BY_DEADLINE ||
        (!result.problem && seconds * FEWEST_RUNS > left))
        return error_new("the program is too long for the budget: it takes %s%.1f s, has to be "
                         "run at least %d times, and %.0f s were left. Give it a smaller input, or "
                         "raise --budget",
                         result.outcome.ending ? "more than " : "", seconds, FEWEST_RUNS, left);
    TRY(check_baseline(race, &result));
    seconds = fmin(seconds, result.outcome.own_seconds);
    if (seconds < SHORTEST_SECONDS && !race->runner->options.figure->pattern)
        return error_new("the program is too brief to time: it took %.1f ms. Give it an input that "
                         "takes 0.1 s or more, or take its own timing with --time",
                         1000 * seconds);
    double claimed = race->runner->options.figure->is_rate ? 0 : result.cost;
    output_judge_init(&race->judge, &result.outputs, tolerance,
                      fmax(fmax(race->first_seconds, result.outcome.cpu_seconds), claimed));
    result.folder = NULL;
    race->random.state = clock_now();
    return NULL;
}

static struct candidate *add_candidate(struct race *race, remedy_set remedies)
{
    struct candidate *candidate = new_object(struct candidate);
    candidate->remedies = remedies;
    return *vec_push(&race->candidates, candidate);
}

struct error *race_add_baseline(struct race *race)
{
    struct project *project = race->project;
    struct candidate *baseline = add_candidate(race, 0);
    bool has_lines = project_build_seconds(project, true) <
                     LINES_BUDGET_SHARE * scratch_seconds_left(project->scratch);
    AUTO_VEC struct variant_vec unbuilt = { 0 };
    report(race, "Building", baseline);
    TRY(project_variant(project, 0, has_lines, &unbuilt, &baseline->variant));
    TRY(project_build(project, &unbuilt));
    const struct variant *variant = baseline->variant;
    if (variant->problem && launcher_is_interrupted(project->scratch->launcher))
        return error_new("interrupted during the build, before anything was tried");
    if (variant->problem)
        return error_new("the build could not be repeated in a scratch folder: %s. If it removes "
                         "sources that it has generated, have it keep them\n%s",
                         variant->problem, variant->log ?: "");
    return NULL;
}

void race_deinit(struct race *race)
{
    vec_foreach (candidate, &race->candidates) {
        vec_deinit(&(*candidate)->timings);
        run_result_deinit(&(*candidate)->suspect);
        free(*candidate);
    }
    vec_deinit(&race->candidates);
    vec_deinit(&race->seconds);
    output_judge_deinit(&race->judge);
}

double race_run_seconds(const struct race *race)
{
    double sum = race->first_seconds;
    vec_foreach (seconds, &race->seconds)
        sum += *seconds;
    return sum / (double)(race->seconds.count + 1) + SHORTEST_SECONDS;
}

static double patience(const struct race *race, const struct candidate *candidate)
{
    bool is_patient = race->is_users || !candidate->remedies;
    return (is_patient ? USERS_PATIENCE : PATIENCE) * race_run_seconds(race) + SPARE_SECONDS;
}

static struct error *train(struct race *race, struct variant *variant)
{
    struct run_request request = { variant, .timeout = USERS_PATIENCE * race_run_seconds(race) +
                                                       SPARE_SECONDS };
    AUTO(run_result_deinit) struct run_result result = { 0 };
    TRY(runner_run(race->runner, &request, &result));
    if (result.problem) {
        variant_fail(variant, NULL, "in the training run, %s", result.problem);
        variant->log = result.log;
    }
    return NULL;
}

static struct error *build_and_train(struct race *race, const struct variant_vec *unbuilt)
{
    TRY(project_build(race->project, unbuilt));
    AUTO_VEC struct variant_vec trained = { 0 };
    vec_foreach (variant, unbuilt) {
        if ((*variant)->guidance == GUIDANCE_GATHER && !(*variant)->problem)
            TRY(train(race, *variant));
        if ((*variant)->guidance == GUIDANCE_GATHER && !(*variant)->problem)
            vec_push(&trained, *variant);
    }
    return project_build(race->project, &trained);
}

static void find_twin(struct race *race, struct candidate *candidate)
{
    const struct variant *variant = candidate->variant;
    remedy_set settings = candidate->remedies & ~variant->remedies;
    for (struct candidate **known = race->candidates.items; *known != candidate; known++) {
        const struct variant *other = (*known)->variant;
        if (variant->digest && !other->problem && other->digest == variant->digest &&
            ((*known)->remedies & ~other->remedies) == settings) {
            candidate->twin = *known;
            return;
        }
    }
}

struct candidate *race_find(const struct race *race, remedy_set remedies)
{
    vec_foreach (candidate, &race->candidates) {
        if ((*candidate)->remedies == remedies)
            return *candidate;
    }
    return NULL;
}

struct error *race_enter(struct race *race, const struct u64_vec *sets,
                         struct candidate_vec *entered)
{
    size_t first = race->candidates.count;
    AUTO_VEC struct variant_vec unbuilt = { 0 };
    vec_foreach (set, sets) {
        struct candidate *candidate = race_find(race, *set);
        if (!candidate) {
            candidate = add_candidate(race, *set);
            report(race, "Building", candidate);
            TRY(project_variant(race->project, *set, race->is_users, &unbuilt,
                                &candidate->variant));
        }
        vec_push(entered, candidate);
    }
    TRY(build_and_train(race, &unbuilt));
    // What was cut short has not failed: it was not tried.
    bool has_time = scratch_seconds_left(race->project->scratch) > 0;
    for (size_t i = first; has_time && i < race->candidates.count; i++) {
        struct candidate *candidate = race->candidates.items[i];
        candidate->problem = candidate->variant->problem;
        candidate->log = candidate->variant->log;
        if (!candidate->problem)
            find_twin(race, candidate);
    }
    return NULL;
}

static void judge_suspects_again(struct race *race)
{
    vec_foreach (entry, &race->candidates) {
        struct candidate *candidate = *entry;
        if (!candidate->suspect.folder)
            continue;
        candidate->match = output_judge_compare(&race->judge, &candidate->suspect.outputs);
        if (candidate->match.output != TRY_OUTPUT_DIFFERS) {
            run_result_deinit(&candidate->suspect);
            candidate->suspect = (struct run_result){ 0 };
        }
    }
}

static void keep_suspect(struct candidate *candidate, struct run_result *result)
{
    size_t size = 0;
    vec_foreach (item, &result->outputs.items) {
        AUTO(mapped_file_close) struct mapped_file file = mapped_file_open(item->path ?: "");
        size += file.size;
    }
    if (size && size <= LARGEST_SUSPECT && !result->check_failure) {
        candidate->suspect = *result;
        *result = (struct run_result){ 0 };
    }
}

// Leaves `is_complete` false if time ran out, or the user interrupted.
static struct error *run_once(struct race *race, struct candidate *candidate, bool is_watched,
                              struct run_result *result, bool *is_complete)
{
    struct run_request request = { candidate->variant, candidate->remedies,
                                   patience(race, candidate), .is_watched = is_watched };
    report(race, "Timing", candidate);
    TRY(runner_run(race->runner, &request, result));
    *is_complete = result->outcome.ending == ENDED_BY_ITSELF ||
                   scratch_seconds_left(race->project->scratch) > 0;
    if (!*is_complete || candidate != race_baseline(race))
        return NULL;
    TRY(check_baseline(race, result));
    if (!race->runner->options.check && output_judge_learn(&race->judge, &result->outputs))
        judge_suspects_again(race);
    return NULL;
}

// What differs may be a clock that has only now ticked, which another run of the baseline shows.
static struct error *judge_output(struct race *race, struct candidate *candidate,
                                  const struct run_result *result)
{
    struct output_match match = { .output = TRY_OUTPUT_SAME };
    if (result->check_failure)
        match = (struct output_match){ TRY_OUTPUT_DIFFERS, .detail = result->check_failure };
    if (!race->runner->options.check)
        match = output_judge_compare(&race->judge, &result->outputs);
    if (match.output == TRY_OUTPUT_DIFFERS && !result->check_failure) {
        AUTO(run_result_deinit) struct run_result again = { 0 };
        bool is_complete;
        TRY(run_once(race, race_baseline(race), false, &again, &is_complete));
        match = output_judge_compare(&race->judge, &result->outputs);
    }
    if (match.output != TRY_OUTPUT_DIFFERS)
        match.difference = fmax(match.difference, candidate->match.difference);
    if (match.output >= candidate->match.output)
        candidate->match = match;
    if (match.output == TRY_OUTPUT_DIFFERS)
        candidate->log = result->log;
    return NULL;
}

static struct timing timing_of(const struct race *race, const struct run_result *result)
{
    const struct outcome *outcome = &result->outcome;
    bool is_claimed = race->runner->options.figure->pattern;
    double overhead = fmax(outcome->overhead - (is_claimed ? STARTING_OVERHEAD : 0), 0);
    return (struct timing){
        .round = race->rounds,
        .cost = result->cost,
        .own_cost = is_claimed ? NAN : outcome->own_seconds,
        .overhead = fmin(overhead / fmin(outcome->seconds, outcome->own_seconds), MOST_OVERHEAD),
    };
}

static struct error *take_turn(struct race *race, struct candidate *candidate, bool is_watched)
{
    AUTO(run_result_deinit) struct run_result result = { 0 };
    bool is_complete;
    TRY(run_once(race, candidate, is_watched, &result, &is_complete));
    if (!is_complete)
        return NULL;
    if (result.problem) {
        candidate->problem = result.problem;
        candidate->log = result.log;
        return NULL;
    }
    if (candidate == race_baseline(race))
        vec_push(&race->seconds, result.outcome.seconds);
    else if (candidate->match.output != TRY_OUTPUT_DIFFERS)
        TRY(judge_output(race, candidate, &result));
    // A run that gave up early is not faster.
    if (result.outcome.status != race->judge.reference.status && !race->runner->options.check)
        candidate->problem = arena_printf(&race->project->scratch->arena, "it ended with status %d",
                                          result.outcome.status);
    else if (!result.outcome.was_suspended)
        vec_push(&candidate->timings, timing_of(race, &result));
    if (candidate->match.output == TRY_OUTPUT_DIFFERS && !candidate->suspect.folder)
        keep_suspect(candidate, &result);
    return NULL;
}

// A candidate's first run is watched, and then so are the others of its round, to be fair.
static struct error *run_round(struct race *race, struct candidate_vec *field)
{
    bool is_watched = false;
    vec_foreach (candidate, field)
        is_watched |= !(*candidate)->timings.count;
    for (size_t left = field->count; left > 1 && race->rounds; left--) {
        struct candidate **picked = &field->items[random_below(&race->random, left)];
        struct candidate *last = field->items[left - 1];
        field->items[left - 1] = *picked;
        *picked = last;
    }
    race->rounds++;
    vec_foreach (candidate, field) {
        if (scratch_seconds_left(race->project->scratch) > 0)
            TRY(take_turn(race, *candidate, is_watched));
    }
    return NULL;
}

struct estimate candidate_against(const struct candidate *candidate,
                                  const struct candidate *reference)
{
    const struct candidate *run = candidate_as_run(candidate);
    reference = candidate_as_run(reference);
    if (run->problem)
        return (struct estimate){ 0, NAN, NAN, TRY_FAILED };
    if (run == reference)
        return (struct estimate){ 0, 1, 0, TRY_SAME };
    return estimate_speedup(&reference->timings, &run->timings, run->first_round);
}

static bool is_settled(const struct candidate *candidate, const struct race_rules *rules,
                       unsigned rounds)
{
    struct estimate estimate = candidate_against(candidate, rules->reference);
    if (estimate.verdict == TRY_FAILED || candidate == candidate_as_run(rules->reference))
        return true;
    bool is_out = estimate_most(estimate) < 1 || candidate->match.output == TRY_OUTPUT_DIFFERS;
    if (!rules->needs_verdict && is_out && rounds)
        return true;
    if (rounds < rules->least_rounds)
        return false;
    double gain = log(estimate.speedup);
    if (!rules->needs_verdict)
        return gain + estimate.error / 2 < log(LEAST_GAIN) || gain > estimate.error;
    bool is_fine = estimate.error <= fmax(FINE_ERROR, FINE_ERROR_PER_GAIN * fabs(gain));
    return candidate->match.output == TRY_OUTPUT_DIFFERS || estimate.error <= NARROW_ERROR ||
           (estimate.verdict != TRY_UNCLEAR &&
            (estimate.verdict != TRY_FASTER || is_fine || rounds >= MOST_REFINING_ROUNDS));
}

static void add_to_field(struct candidate_vec *field, struct candidate *candidate)
{
    vec_foreach (known, field) {
        if (*known == candidate)
            return;
    }
    vec_push(field, candidate);
}

struct error *race_run(struct race *race, const struct candidate_vec *candidates,
                       const struct race_rules *rules)
{
    for (unsigned rounds = 0; rounds < rules->most_rounds; rounds++) {
        AUTO_VEC struct candidate_vec field = { 0 };
        vec_push(&field, candidate_as_run(rules->reference));
        vec_foreach (candidate, candidates) {
            if (!is_settled(candidate_as_run(*candidate), rules, rounds))
                add_to_field(&field, candidate_as_run(*candidate));
        }
        // Even with nothing to time, the baseline's own time is reported.
        bool is_needed = field.count > 1 || race->seconds.count < MIN(rules->least_rounds, 3);
        double spare = rounds < rules->least_rounds ? 0 : rules->spare_seconds;
        if (!is_needed || candidate_as_run(rules->reference)->problem ||
            scratch_seconds_left(race->project->scratch) < race_run_seconds(race) + spare)
            break;
        if (rounds < BASELINE_ROUNDS)
            add_to_field(&field, race_baseline(race));
        TRY(run_round(race, &field));
    }
    return NULL;
}

enum try_output race_output_of(const struct race *race, const struct candidate *candidate)
{
    const struct candidate *run = candidate_as_run(candidate);
    if (run == race_baseline(race) || run->match.output == TRY_OUTPUT_DIFFERS)
        return run->match.output;
    bool is_checked = race->runner->options.check || race->judge.has_evidence;
    return is_checked && run->timings.count && !run->problem ? run->match.output
                                                             : TRY_OUTPUT_UNKNOWN;
}
