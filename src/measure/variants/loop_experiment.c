#include "measure/variants/loop_experiment.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "measure/variants/bench.h"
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

struct attempt {
    struct recipe recipe;
    double ratio;
};

struct variant_search {
    const struct loop_experiment *loop_experiment;
    struct bench bench;
    VEC(struct attempt) tried;
    unsigned failures; // in a row, of the kind that costs a trial
};

static void variant_search_deinit(struct variant_search *variant_search)
{
    bench_deinit(&variant_search->bench);
    vec_deinit(&variant_search->tried);
}

static const struct attempt *find_attempt(const struct variant_search *variant_search,
                                          struct recipe recipe)
{
    vec_foreach (old, &variant_search->tried) {
        if (old->recipe.changes == recipe.changes && old->recipe.group == recipe.group)
            return old;
    }
    return NULL;
}

static struct error *measure(struct variant_search *variant_search, struct recipe recipe,
                             const struct plan *plan, struct run_variant *row)
{
    if (recipe.group > variant_search->bench.access_log.groups.count)
        return error_new("the loop has no access group %u", recipe.group);
    if (plan->outcome == PLAN_EMPTY)
        return error_new("the loop has nothing for it to change");
    if (plan->outcome == PLAN_BLOCKED)
        return error_new("the loop's branches or addresses depend on all that it would change");
    if ((recipe.changes & WITH(ALONE)) && variant_search->bench.threads < 2)
        return error_new("only one thread runs the loop");
    if (clock_now() > variant_search->loop_experiment->deadline)
        return error_new("the budget ran out");
    if (variant_search->failures >= MOST_FAILURES)
        return error_new("other variants had already failed");
    struct error *error =
        bench_compare(&variant_search->bench, plan, recipe.changes & ~CODE_CHANGES, row);
    variant_search->failures =
        error && variant_search->bench.is_spoilt ? variant_search->failures + 1 : 0;
    return error;
}

// Gives the ratio, or NAN. A variant that would change nothing gets a row only if it was asked for.
static double try_recipe(struct variant_search *variant_search, struct recipe recipe,
                         bool was_asked)
{
    const struct attempt *earlier = find_attempt(variant_search, recipe);
    if (earlier)
        return earlier->ratio;
    AUTO(plan_deinit) struct plan plan = plan_make(&variant_search->bench.access_log, recipe);
    if (plan.outcome == PLAN_EMPTY && !was_asked)
        return NAN;
    if (was_asked)
        variant_search->failures = 0;
    AUTO_FREE char *name = recipe_name(recipe);
    struct run_variant row = { variant_search->loop_experiment->item->loop, name, .ratio = NAN,
                               .spread = NAN };
    AUTO_PTR(error_destroy) struct error *error = measure(variant_search, recipe, &plan, &row);
    row.problem = error ? error->message : NULL;
    row.is_partial = !error && plan.outcome == PLAN_PARTIAL;
    run_writer_add(variant_search->loop_experiment->writer, RUN_VARIANTS, &row);
    vec_push(&variant_search->tried, (struct attempt){ recipe, row.ratio });
    return row.ratio;
}

static double try_changes(struct variant_search *variant_search, unsigned changes)
{
    return try_recipe(variant_search, (struct recipe){ .changes = changes }, false);
}

static unsigned outcome_of(const struct variant_search *variant_search, struct recipe recipe)
{
    AUTO(plan_deinit) struct plan plan = plan_make(&variant_search->bench.access_log, recipe);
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

static void try_single_groups(struct variant_search *variant_search)
{
    size_t count = variant_search->bench.access_log.groups.count;
    for (unsigned group = 1; count > 1 && group <= MIN(count, MOST_SINGLE_GROUPS); group++) {
        struct recipe recipe = { WITH(DL1), group };
        if (outcome_of(variant_search, recipe) != PLAN_BLOCKED)
            try_recipe(variant_search, recipe, false);
    }
}

// Those that write over the data come late, since each costs a fresh trial.
static void try_memory_fixes(struct variant_search *variant_search, bool has_chain)
{
    const struct access_log *access_log = &variant_search->bench.access_log;
    try_changes(variant_search, WITH(ALIGNED));
    try_single_groups(variant_search);
    try_changes(variant_search, WITH(PREFETCH));
    unsigned walk = has_neighbouring_instances(access_log) ? WITH(UNIT) : WITH(PACKED);
    try_changes(variant_search, walk);
    if (has_chain)
        try_changes(variant_search, walk | WITH(NO_RECUR));
    if (has_many_pages(access_log))
        try_changes(variant_search, WITH(HUGE));
}

static void try_all(struct variant_search *variant_search)
{
    struct bench *bench = &variant_search->bench;
    if (bench->has_subnormals)
        bench->flushes = try_changes(variant_search, WITH(FTZ)) > TELLING;
    // What the user asked for must not be what the budget leaves out.
    vec_foreach (recipe, variant_search->loop_experiment->asked)
        try_recipe(variant_search, *recipe, true);
    variant_search->failures = 0;
    if (bench->threads > 1)
        try_changes(variant_search, WITH(ALONE));

    bool is_slowed = try_changes(variant_search, WITH(DL1)) < TELLING;
    try_changes(variant_search, WITH(LS));
    try_changes(variant_search, WITH(NO_DIV));
    double unchained = try_changes(variant_search, WITH(NO_RECUR));
    bool has_chain = !isnan(unchained);
    struct recipe both = { .changes = WITH(DL1) | WITH(NO_RECUR) };
    if (has_chain && outcome_of(variant_search, both) != PLAN_BLOCKED)
        is_slowed |= try_recipe(variant_search, both, false) < TELLING * unchained;
    try_changes(variant_search, WITH(FP));
    try_changes(variant_search, WITH(NO_STORES));
    try_changes(variant_search, WITH(CTRL));
    if (bench->threads > 1)
        try_changes(variant_search, WITH(S2L));

    // With no DL1 to go by, or only part of one, memory is still under suspicion.
    unsigned outcome = outcome_of(variant_search, (struct recipe){ .changes = WITH(DL1) });
    if (is_slowed || outcome == PLAN_BLOCKED || outcome == PLAN_PARTIAL)
        try_memory_fixes(variant_search, has_chain);
}

static struct error *find_subject(const struct loop_experiment *loop_experiment,
                                  const struct stored_code *code, struct subject *subject)
{
    const struct run *run = loop_experiment->run;
    const struct run_loop *loop = &run->loops.items[loop_experiment->item->loop];
    uint32_t found = code ? x86_loop_at(code->loops, loop->address) : X86_NONE;
    if (!code)
        return error_new("its code is not in the run file");
    if (found == X86_NONE || code->loops->loops.items[found].is_innermost != loop->is_innermost ||
        code->loops->loops.items[found].address != loop->address)
        return error_new("it goes round through a computed jump");
    if (!loop_experiment->item->snapshot)
        return error_new("it did not run after any snapshot was taken");

    const char *path = run->modules.items[run->functions.items[loop->function].module].path;
    uint64_t live = snapshot_live_address(loop_experiment->item->snapshot, path, loop->address);
    if (!live)
        return error_new("its code was not loaded when the snapshot was taken");
    return subject_init(subject, code->loops, found, live - loop->address);
}

static struct error *run_experiments(const struct loop_experiment *loop_experiment,
                                     struct run_experiment *row)
{
    uint32_t function = loop_experiment->run->loops.items[loop_experiment->item->loop].function;
    AUTO_PTR(stored_code_destroy)
    struct stored_code *code = stored_code_create(loop_experiment->run, function);
    AUTO(subject_deinit) struct subject subject = { 0 };
    TRY(find_subject(loop_experiment, code, &subject));
    uint64_t now = clock_now();
    if (now + loop_experiment->item->wait >= loop_experiment->deadline)
        return error_new("the budget ran out");

    uint64_t rounds = (loop_experiment->deadline - now) / NS_FOR_EACH_ROUND;
    AUTO(variant_search_deinit)
    struct variant_search variant_search = { .loop_experiment = loop_experiment };
    variant_search.bench =
        (struct bench){ loop_experiment->item, &subject, loop_experiment->deadline,
                        .rounds = (unsigned)MIN(MAX(rounds, FEWEST_ROUNDS), MOST_ROUNDS) };
    TRY(bench_start(&variant_search.bench));
    vec_foreach (group, &variant_search.bench.access_log.groups) {
        group->row.loop = row->loop;
        run_writer_add(loop_experiment->writer, RUN_ACCESS_GROUPS, &group->row);
    }
    try_all(&variant_search);
    bench_sum_up(&variant_search.bench, row);
    return NULL;
}

void loop_experiment_hold(const struct loop_experiment *loop_experiment)
{
    struct run_experiment row = {
        .loop = loop_experiment->item->loop,
        .ns = NAN,
        .cycles = NAN,
        .spread = NAN,
        .trips = NAN,
    };
    AUTO_PTR(error_destroy) struct error *error = run_experiments(loop_experiment, &row);
    row.problem = error ? error->message : NULL;
    run_writer_add(loop_experiment->writer, RUN_EXPERIMENTS, &row);
    run_writer_commit(loop_experiment->writer);
}
