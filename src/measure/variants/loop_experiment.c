#include "measure/variants/loop_experiment.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "measure/variants/bench.h"
#include "measure/variants/hazards.h"
#include "run/stored_code.h"

#define MOST_ROUNDS 25
#define FEWEST_ROUNDS 7
#define NS_FOR_EACH_ROUND (40 * NS_PER_MS) // of all the variants, and with time to spare
#define MOST_SINGLE_GROUPS 4
#define MOST_FAILURES 3

// A variant whose ratio is below this has found a cost.
#define TELLING 0.85

// The first-level TLB holds about this many pages on any processor.
#define FEW_PAGES 48

// A variant is timed further, up to so many rounds, while its figure is less sure than this share
// of itself, or could lie on either side of where a gain begins.
#define MOST_ROUNDS_IN_DOUBT 100
#define GREATEST_ERROR 0.1
#define LEAST_ERROR 0.015
#define CLEAR_GAIN 0.83
#define CLEAR_LOSS 0.9

struct attempt {
    struct recipe recipe;
    struct double_vec ratios;
    struct run_variant row; // but for its name and problem
    struct error *error;
    bool is_final; // more rounds could not be had
};

struct variant_search {
    const struct loop_experiment *experiment;
    struct bench bench;
    unsigned rounds; // for each variant, at first
    VEC(struct attempt) tried;
    unsigned failures;        // in a row, of the kind that costs a trial
    const char *last_failure; // of those
};

static void variant_search_deinit(struct variant_search *search)
{
    bench_deinit(&search->bench);
    vec_foreach (attempt, &search->tried) {
        vec_deinit(&attempt->ratios);
        succeeded(attempt->error);
    }
    vec_deinit(&search->tried);
}

static const struct attempt *find_attempt(const struct variant_search *search, struct recipe recipe)
{
    vec_foreach (old, &search->tried) {
        if (old->recipe.changes == recipe.changes && old->recipe.group == recipe.group)
            return old;
    }
    return NULL;
}

static struct error *add_rounds(struct variant_search *search, const struct plan *plan,
                                struct attempt *attempt)
{
    TRY(bench_compare(&search->bench, plan, attempt->recipe.changes & ~CODE_CHANGES, search->rounds,
                      &attempt->ratios));
    return bench_judge(&search->bench, &attempt->ratios, &attempt->row);
}

static struct error *measure(struct variant_search *search, const struct plan *plan,
                             struct attempt *attempt)
{
    struct recipe recipe = attempt->recipe;
    if (recipe.group > search->bench.access_log.groups.count)
        return error_new("the loop has no access group %u", recipe.group);
    if (plan->outcome == PLAN_EMPTY)
        return error_new("the loop has nothing for it to change");
    if (plan->outcome == PLAN_BLOCKED)
        return error_new("the loop's branches or addresses depend on all that it would change");
    if ((recipe.changes & WITH(ALONE)) && search->bench.threads < 2)
        return error_new("only one thread runs the loop");
    if (clock_now() > search->experiment->deadline)
        return error_new("the budget ran out");
    if (search->failures >= MOST_FAILURES)
        return error_new("other variants had already failed");
    struct error *error = add_rounds(search, plan, attempt);
    search->failures = error && search->bench.is_spoilt ? search->failures + 1 : 0;
    search->last_failure = search->failures ? error->message : NULL;
    return error;
}

// Gives the ratio, or NAN. A variant that would change nothing gets a row only if it was asked for.
static double try_recipe(struct variant_search *search, struct recipe recipe, bool was_asked)
{
    const struct attempt *earlier = find_attempt(search, recipe);
    if (earlier)
        return earlier->row.ratio;
    AUTO(plan_deinit) struct plan plan = plan_make(&search->bench.access_log, recipe);
    if (plan.outcome == PLAN_EMPTY && !was_asked)
        return NAN;
    if (was_asked)
        search->failures = 0;
    struct attempt attempt = { recipe, .row = { .ratio = NAN, .spread = NAN } };
    attempt.error = measure(search, &plan, &attempt);
    attempt.row.is_partial = !attempt.error && plan.outcome == PLAN_PARTIAL;
    return vec_push(&search->tried, attempt)->row.ratio;
}

static bool is_in_doubt(const struct attempt *attempt)
{
    double ratio = attempt->row.ratio;
    double error = variant_error(&attempt->row);
    if (attempt->error || attempt->is_final || attempt->row.rounds >= MOST_ROUNDS_IN_DOUBT ||
        error < LEAST_ERROR || ratio - error > CLEAR_LOSS)
        return false;
    return ratio + error > CLEAR_GAIN || error > GREATEST_ERROR * ratio;
}

// They take turns, so that each meets more of what the machine's other users do.
static void settle_doubts(struct variant_search *search)
{
    for (bool has_doubts = true; has_doubts;) {
        has_doubts = false;
        vec_foreach (attempt, &search->tried) {
            if (!is_in_doubt(attempt) || clock_now() > search->experiment->goal)
                continue;
            AUTO(plan_deinit)
            struct plan plan = plan_make(&search->bench.access_log, attempt->recipe);
            size_t before = attempt->ratios.count;
            attempt->is_final =
                !succeeded(add_rounds(search, &plan, attempt)) || attempt->ratios.count == before;
            has_doubts = true;
        }
    }
}

static void write_variants(const struct variant_search *search)
{
    vec_foreach (attempt, &search->tried) {
        AUTO_FREE char *name = recipe_name(attempt->recipe);
        struct run_variant row = attempt->row;
        row.loop = search->experiment->item->loop;
        row.name = name;
        row.problem = attempt->error ? attempt->error->message : NULL;
        run_writer_add(search->experiment->writer, RUN_VARIANTS, &row);
    }
}

static double try_changes(struct variant_search *search, unsigned changes)
{
    return try_recipe(search, (struct recipe){ .changes = changes }, false);
}

static unsigned outcome_of(const struct variant_search *search, struct recipe recipe)
{
    AUTO(plan_deinit) struct plan plan = plan_make(&search->bench.access_log, recipe);
    return plan.outcome;
}

static bool has_many_pages(const struct access_log *access_log)
{
    int64_t pages = 0;
    vec_foreach (group, &access_log->groups)
        pages += group->row.pages;
    return pages > FEW_PAGES;
}

// Whether the next instance of the loop uses what this one steps over.
static bool has_neighbouring_instances(const struct access_log *access_log)
{
    vec_foreach (group, &access_log->groups) {
        const struct run_access_group *row = &group->row;
        if (row->stride != RUN_UNKNOWN && row->outer_step != RUN_UNKNOWN && row->outer_step &&
            llabs(row->outer_step) < llabs(row->stride))
            return true;
    }
    return false;
}

static void try_single_groups(struct variant_search *search)
{
    size_t count = search->bench.access_log.groups.count;
    for (unsigned group = 1; count > 1 && group <= MIN(count, MOST_SINGLE_GROUPS); group++) {
        struct recipe recipe = { WITH(DL1), group };
        if (outcome_of(search, recipe) != PLAN_BLOCKED)
            try_recipe(search, recipe, false);
    }
}

// Those that write over the data come late, since each costs a fresh trial.
static void try_memory_fixes(struct variant_search *search, bool has_chain)
{
    const struct access_log *access_log = &search->bench.access_log;
    try_changes(search, WITH(ALIGNED));
    try_single_groups(search);
    try_changes(search, WITH(PREFETCH));
    unsigned walk = has_neighbouring_instances(access_log) ? WITH(UNIT) : WITH(PACKED);
    try_changes(search, walk);
    if (has_chain)
        try_changes(search, walk | WITH(NO_RECUR));
    if (has_many_pages(access_log))
        try_changes(search, WITH(HUGE));
}

static void try_all(struct variant_search *search)
{
    struct bench *bench = &search->bench;
    if (bench->has_subnormals)
        bench->flushes = try_changes(search, WITH(FTZ)) > TELLING;
    // What the user asked for must not be what the budget leaves out.
    vec_foreach (recipe, search->experiment->asked)
        try_recipe(search, *recipe, true);
    search->failures = 0;
    if (bench->threads > 1)
        try_changes(search, WITH(ALONE));

    bool is_slowed = try_changes(search, WITH(DL1)) < TELLING;
    try_changes(search, WITH(LS));
    try_changes(search, WITH(NO_DIV));
    double unchained = try_changes(search, WITH(NO_RECUR));
    bool has_chain = !isnan(unchained);
    struct recipe both = { .changes = WITH(DL1) | WITH(NO_RECUR) };
    if (has_chain && outcome_of(search, both) != PLAN_BLOCKED)
        is_slowed |= try_recipe(search, both, false) < TELLING * unchained;
    try_changes(search, WITH(FP));
    try_changes(search, WITH(NO_STORES));
    try_changes(search, WITH(CTRL));
    if (bench->threads > 1)
        try_changes(search, WITH(S2L));

    // With no DL1 to go by, or only part of one, memory is still under suspicion.
    unsigned outcome = outcome_of(search, (struct recipe){ .changes = WITH(DL1) });
    if (is_slowed || outcome == PLAN_BLOCKED || outcome == PLAN_PARTIAL)
        try_memory_fixes(search, has_chain);
}

static struct error *find_in_snapshot(const struct loop_experiment *experiment, uint64_t *bias)
{
    const struct run *run = experiment->run;
    const struct run_loop *loop = &run->loops.items[experiment->item->loop];
    if (!experiment->item->snapshot)
        return error_new("it did not run after any snapshot was taken");
    const char *path = run->modules.items[run->functions.items[loop->function].module].path;
    uint64_t live = snapshot_live_address(experiment->item->snapshot, path, loop->address);
    *bias = live ? live - loop->address : 0;
    return live ? NULL : error_new("its code was not loaded when the snapshot was taken");
}

static struct error *find_subject(const struct run_loop *loop, const struct stored_code *code,
                                  uint64_t bias, struct subject *subject)
{
    uint32_t found = code ? x86_loop_at(code->loops, loop->address) : X86_NONE;
    if (!code)
        return error_new("its code is not in the run file");
    if (found == X86_NONE || code->loops->loops.items[found].is_innermost != loop->is_innermost ||
        code->loops->loops.items[found].address != loop->address)
        return error_new("it goes round through a computed jump");
    return subject_init(subject, code->loops, found, bias);
}

static void write_accesses(const struct loop_experiment *experiment, const struct access_log *log)
{
    const struct run_loop *loop = &experiment->run->loops.items[experiment->item->loop];
    vec_foreach (group, &log->groups) {
        group->row.loop = experiment->item->loop;
        run_writer_add(experiment->writer, RUN_ACCESS_GROUPS, &group->row);
    }
    struct run_hazard hazards[2];
    size_t count = 0;
    count += loop->is_innermost && hazard_find_overlap(log, &hazards[count]);
    count += loop->is_innermost && loop->parent && hazard_find_swap(log, &hazards[count]);
    for (size_t i = 0; i < count; i++) {
        hazards[i].loop = experiment->item->loop;
        run_writer_add(experiment->writer, RUN_HAZARDS, &hazards[i]);
    }
}

// Why some variants were left untried, or NULL.
static struct error *find_gap(const struct variant_search *search)
{
    if (clock_now() > search->experiment->deadline)
        return error_new("the budget ran out");
    return search->failures >= MOST_FAILURES ? error_new("%s", search->last_failure) : NULL;
}

static struct error *time_subject(const struct loop_experiment *experiment,
                                  const struct subject *subject, struct run_experiment *row,
                                  struct error **gap)
{
    if (clock_now() + worklist_opening_time(experiment->item) >= experiment->deadline)
        return error_new("the budget ran out");
    AUTO(variant_search_deinit)
    struct variant_search search = { experiment, .bench = { experiment->item, subject,
                                                            .deadline = experiment->deadline } };
    TRY(bench_start(&search.bench));
    uint64_t now = MIN(clock_now(), experiment->goal);
    uint64_t rounds = (experiment->goal - now) / NS_FOR_EACH_ROUND;
    search.rounds = (unsigned)MIN(MAX(rounds, FEWEST_ROUNDS), MOST_ROUNDS);
    try_all(&search);
    *gap = find_gap(&search);
    settle_doubts(&search);
    bench_sum_up(&search.bench, row);
    harness_close(&search.bench.harness);
    write_accesses(experiment, &search.bench.access_log);
    write_variants(&search);
    return NULL;
}

struct error *loop_experiment_hold(const struct loop_experiment *experiment)
{
    const struct run_loop *loop = &experiment->run->loops.items[experiment->item->loop];
    struct run_experiment row = { experiment->item->loop, .ns = NAN, .cycles = NAN, .spread = NAN,
                                  .trips = NAN };
    AUTO_PTR(stored_code_destroy)
    struct stored_code *code = stored_code_create(experiment->run, loop->function);
    AUTO(subject_deinit) struct subject subject = { 0 };
    uint64_t bias = 0;
    struct error *gap = NULL;
    struct error *error = find_in_snapshot(experiment, &bias);
    AUTO_PTR(error_destroy) struct error *unfit = find_subject(loop, code, bias, &subject);
    if (!error && !unfit)
        error = time_subject(experiment, &subject, &row, &gap);
    row.problem = unfit ? unfit->message : error ? error->message : NULL;
    run_writer_add(experiment->writer, RUN_EXPERIMENTS, &row);
    run_writer_commit(experiment->writer);
    if (unfit)
        succeeded(take(&error));
    return error ?: gap;
}
