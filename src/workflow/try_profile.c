#include "workflow/try_profile.h"

#include <math.h>
#include <sys/stat.h>

#include "analyze/diff/diff.h"
#include "base/clock.h"
#include "base/text.h"
#include "pmu/access.h"
#include "run/amend.h"
#include "run/states.h"

#define MOST_FUNCTIONS 8
#define BRIEF_SECONDS 1
#define BRIEF_RATE "4000"

// By how much two profiles of one function differ: a share of its time, and the scatter of samples.
#define DRIFT 0.1
#define DEVIATIONS 2

// Sampling slows a run, and naming its code takes a while.
#define PATIENCE 10
#define SPARE_SECONDS 20

// The machine's measurements are kept there for the next time.
static const char *cache_folder(struct arena *arena)
{
    const char *cache = text_from_environment("XDG_CACHE_HOME")
                            ?: arena_printf(arena, "%s/.cache", getenv("HOME") ?: "");
    const char *own = arena_printf(arena, "%s/payoff", cache);
    mkdir(cache, 0700);
    mkdir(own, 0700);
    AUTO_FREE char *real = realpath(own, NULL);
    return arena_strdup(arena, real);
}

// A brief run needs more than the usual samples to show which functions changed. By ptrace, they
// would cost too much.
static void add_rate(const struct race *race, struct string_vec *words)
{
    if (race->first_seconds > BRIEF_SECONDS || !succeeded(perf_probe(&(struct perf_access){ 0 })))
        return;
    vec_push(words, "-F");
    vec_push(words, BRIEF_RATE);
}

static struct error *load(struct candidate_profile *profile, struct race *race,
                          const struct candidate *candidate)
{
    const char *prefixes[] = { race->runner->shadow.prefix, candidate->variant->shadow.prefix };
    array_foreach (prefix, prefixes)
        TRY(run_amend_paths(profile->path, *prefix));
    TRY(run_load(&(struct string_vec){ &profile->path, .count = 1 }, &profile->run));
    AUTO(strset_deinit) struct strset notes = { 0 };
    advice_make(profile->run, &profile->advice, &notes);
    return NULL;
}

struct error *candidate_profile_init(struct candidate_profile *profile, struct race *race,
                                     const struct candidate *candidate, double measuring_seconds)
{
    struct scratch *scratch = race->project->scratch;
    struct arena *arena = &scratch->arena;
    *profile = (struct candidate_profile){
        .path = scratch_file(scratch, "%u.payoff", race->runner->runs),
    };
    const char *self = arena_printf(arena, "/proc/%d/exe", getpid());
    const char *budget = arena_printf(arena, "--budget=%.1f", measuring_seconds);
    AUTO_VEC struct string_vec words = { 0 };
    const char *common[] = { self, "run", "--quiet", budget, "-o", profile->path };
    array_foreach (word, common)
        vec_push(&words, *word);
    add_rate(race, &words);
    vec_push(&words, "--");
    struct run_request request = {
        .variant = candidate->variant,
        .remedies = candidate->remedies,
        .timeout = PATIENCE * race_run_seconds(race) + measuring_seconds + SPARE_SECONDS,
        .wrapper = &words,
        .wrapper_folder = cache_folder(arena),
    };
    AUTO(run_result_deinit) struct run_result result = { 0 };
    race->on_progress(race->context, "Profiling", candidate);
    TRY(runner_run(race->runner, &request, &result));
    AUTO_PTR(error_destroy) struct error *error = NULL;
    if (result.problem)
        profile->problem =
            result.outcome.status == EXIT_PAYOFF_FAILED && result.log ? result.log : result.problem;
    else if ((error = load(profile, race, candidate)))
        profile->problem = arena_strdup(arena, error->message);
    return NULL;
}

void candidate_profile_deinit(struct candidate_profile *profile)
{
    advice_deinit(&profile->advice);
    if (profile->run)
        run_destroy(profile->run);
}

// Aligning changes the run that is given as the earlier one, so the two are given in reverse.
static struct error *list_changes(const struct run *before, struct run *after, struct arena *arena,
                                  struct try_row *row)
{
    AUTO(settings_deinit) struct settings settings = { 0 };
    AUTO(diff_deinit) struct diff diff = { 0 };
    TRY(settings_load_built_in(&settings));
    struct query query = { before, &settings, .view = { .by = "function", .sort = "time" } };
    TRY(diff_runs(after, &query, &diff));
    for (size_t i = 0; i < diff.table.row_count && row->functions.count < MOST_FUNCTIONS; i++) {
        struct change change = diff_change(&diff, i, diff.main);
        struct value name = table_row(&diff.table, i)[0];
        if (change_stands(change) && name.type == VALUE_TEXT)
            vec_push(&row->functions, (struct function_change){ arena_strdup(arena, name.text),
                                                                change.after, change.before });
    }
    return NULL;
}

// Its function may have been inlined or renamed, and a patch moves its lines.
static bool remains(const struct finding *finding, const struct advice *before,
                    const struct advice *after)
{
    vec_foreach (later, &after->findings) {
        if (!text_equal(later->cause, finding->cause))
            continue;
        bool is_another = false;
        vec_foreach (earlier, &before->findings)
            is_another |= earlier != finding && text_equal(earlier->cause, later->cause) &&
                          text_equal(earlier->function, later->function);
        if (text_equal(later->function, finding->function) || !is_another)
            return true;
    }
    return false;
}

static bool is_within(const struct run *run, uint32_t stack, const char *function)
{
    for (; stack; stack = run->stacks.items[stack].caller) {
        const struct run_frame *frame = run_stack_frame(run, stack);
        for (uint32_t id = frame->inlined; id; id = run->inlines.items[id].caller) {
            if (text_equal(run->inlines.items[id].name, function))
                return true;
        }
        if (text_equal(run_frame_function(run, frame)->name, function))
            return true;
    }
    return false;
}

// Running or waiting, with its callees.
static double nanoseconds_in(const struct run *run, const char *function)
{
    uint32_t time = run_find_metric(run, "time");
    uint32_t wait_time = run_find_metric(run, RUN_WAIT_TIME);
    double sum = 0;
    run_foreach (cost, &run->totals) {
        const struct run_context *context = &run->contexts.items[cost->context];
        bool is_queued = state_named(run->states.items[context->state].name) == STATE_RUNNABLE;
        bool counts = cost->metric == time || (cost->metric == wait_time && !is_queued);
        if (counts && is_within(run, context->stack, function))
            sum += (double)cost->amount;
    }
    return sum;
}

// A finding near a threshold comes and goes by chance, as does one that needs an experiment. So it
// has gone only if its function is clearly faster too.
static bool has_gained(const struct finding *finding, const struct run *before,
                       const struct run *after)
{
    double earlier = nanoseconds_in(before, finding->function);
    double later = nanoseconds_in(after, finding->function);
    double period = (double)NS_PER_S / (double)MAX(before->recordings.items[1].rate, 1);
    return earlier - later > DRIFT * earlier + DEVIATIONS * sqrt((earlier + later) * period);
}

void candidate_profile_compare(const struct candidate_profile *before,
                               struct candidate_profile *after, struct arena *arena,
                               struct try_row *row)
{
    if (!before->run || !after->run)
        return;
    vec_foreach (finding, &before->advice.findings) {
        if (row->verdict == TRY_FASTER && !remains(finding, &before->advice, &after->advice) &&
            has_gained(finding, before->run, after->run))
            vec_push(&row->fixes, (struct try_fix){ finding->cause, finding->function,
                                                    finding->file, finding->line, finding->share });
    }
    row->is_profiled = succeeded(list_changes(before->run, after->run, arena, row));
}
