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

struct trier {
    const struct inquiry *inquiry;
    struct bench bench;
    VEC(struct attempt) tried;
    unsigned failures; // in a row, of the kind that costs a trial
};

static void trier_deinit(struct trier *trier)
{
    bench_deinit(&trier->bench);
    vec_deinit(&trier->tried);
}

static const struct attempt *find_attempt(const struct trier *trier, struct recipe recipe)
{
    vec_foreach (old, &trier->tried) {
        if (old->recipe.changes == recipe.changes && old->recipe.group == recipe.group)
            return old;
    }
    return NULL;
}

static struct error *measure(struct trier *trier, struct recipe recipe, const struct plan *plan,
                             struct run_variant *row)
{
    if (recipe.group > trier->bench.census.groups.count)
        return error_new("the loop has no access group %u", recipe.group);
    if (plan->outcome == PLAN_EMPTY)
        return error_new("the loop has nothing for it to change");
    if (plan->outcome == PLAN_BLOCKED)
        return error_new("the loop's branches or addresses depend on all that it would change");
    if ((recipe.changes & WITH(ALONE)) && trier->bench.threads < 2)
        return error_new("only one thread runs the loop");
    if (clock_now() > trier->inquiry->deadline)
        return error_new("the budget ran out");
    if (trier->failures >= MOST_FAILURES)
        return error_new("other variants had already failed");
    struct error *error = bench_compare(&trier->bench, plan, recipe.changes & ~CODE_CHANGES, row);
    trier->failures = error && trier->bench.is_spoilt ? trier->failures + 1 : 0;
    return error;
}

// Gives the ratio, or NAN. A variant that would change nothing gets a row only if it was asked for.
static double try_recipe(struct trier *trier, struct recipe recipe, bool was_asked)
{
    const struct attempt *earlier = find_attempt(trier, recipe);
    if (earlier)
        return earlier->ratio;
    AUTO(plan_deinit) struct plan plan = plan_make(&trier->bench.census, recipe);
    if (plan.outcome == PLAN_EMPTY && !was_asked)
        return NAN;
    if (was_asked)
        trier->failures = 0;
    AUTO_FREE char *name = recipe_name(recipe);
    struct run_variant row = { trier->inquiry->item->loop, name, .ratio = NAN, .spread = NAN };
    AUTO_PTR(error_destroy) struct error *error = measure(trier, recipe, &plan, &row);
    row.problem = error ? error->message : NULL;
    row.is_partial = !error && plan.outcome == PLAN_PARTIAL;
    run_writer_add(trier->inquiry->writer, RUN_VARIANTS, &row);
    vec_push(&trier->tried, (struct attempt){ recipe, row.ratio });
    return row.ratio;
}

static double try_changes(struct trier *trier, unsigned changes)
{
    return try_recipe(trier, (struct recipe){ .changes = changes }, false);
}

static unsigned outcome_of(const struct trier *trier, struct recipe recipe)
{
    AUTO(plan_deinit) struct plan plan = plan_make(&trier->bench.census, recipe);
    return plan.outcome;
}

static bool has_many_pages(const struct census *census)
{
    int64_t pages = 0;
    vec_foreach (group, &census->groups)
        pages += group->row.pages;
    return pages > FEW_PAGES;
}

// Whether the next instance of the loop uses what this one steps over.
static bool has_neighbouring_instances(const struct census *census)
{
    vec_foreach (group, &census->groups) {
        const struct run_access_group *row = &group->row;
        if (row->stride != RUN_UNKNOWN && row->outer_step != RUN_UNKNOWN && row->outer_step &&
            llabs(row->outer_step) < llabs(row->stride))
            return true;
    }
    return false;
}

static void try_single_groups(struct trier *trier)
{
    size_t count = trier->bench.census.groups.count;
    for (unsigned group = 1; count > 1 && group <= MIN(count, MOST_SINGLE_GROUPS); group++) {
        struct recipe recipe = { WITH(DL1), group };
        if (outcome_of(trier, recipe) != PLAN_BLOCKED)
            try_recipe(trier, recipe, false);
    }
}

// Those that write over the data come late, since each costs a fresh trial.
static void try_memory_fixes(struct trier *trier, bool has_chain)
{
    const struct census *census = &trier->bench.census;
    try_changes(trier, WITH(ALIGNED));
    try_single_groups(trier);
    try_changes(trier, WITH(PREFETCH));
    unsigned walk = has_neighbouring_instances(census) ? WITH(UNIT) : WITH(PACKED);
    try_changes(trier, walk);
    if (has_chain)
        try_changes(trier, walk | WITH(NO_RECUR));
    if (has_many_pages(census))
        try_changes(trier, WITH(HUGE));
}

static void try_all(struct trier *trier)
{
    struct bench *bench = &trier->bench;
    if (bench->has_subnormals)
        bench->flushes = try_changes(trier, WITH(FTZ)) > TELLING;
    // What the user asked for must not be what the budget leaves out.
    vec_foreach (recipe, trier->inquiry->asked)
        try_recipe(trier, *recipe, true);
    trier->failures = 0;
    if (bench->threads > 1)
        try_changes(trier, WITH(ALONE));

    bool is_slowed = try_changes(trier, WITH(DL1)) < TELLING;
    try_changes(trier, WITH(LS));
    try_changes(trier, WITH(NO_DIV));
    double unchained = try_changes(trier, WITH(NO_RECUR));
    bool has_chain = !isnan(unchained);
    struct recipe both = { .changes = WITH(DL1) | WITH(NO_RECUR) };
    if (has_chain && outcome_of(trier, both) != PLAN_BLOCKED)
        is_slowed |= try_recipe(trier, both, false) < TELLING * unchained;
    try_changes(trier, WITH(FP));
    try_changes(trier, WITH(NO_STORES));
    try_changes(trier, WITH(CTRL));
    if (bench->threads > 1)
        try_changes(trier, WITH(S2L));

    // With no DL1 to go by, or only part of one, memory is still under suspicion.
    unsigned outcome = outcome_of(trier, (struct recipe){ .changes = WITH(DL1) });
    if (is_slowed || outcome == PLAN_BLOCKED || outcome == PLAN_PARTIAL)
        try_memory_fixes(trier, has_chain);
}

static struct error *find_subject(const struct inquiry *inquiry, const struct stored_code *code,
                                  struct subject *subject)
{
    const struct run *run = inquiry->run;
    const struct run_loop *loop = &run->loops.items[inquiry->item->loop];
    uint32_t found = code ? x86_loop_at(code->loops, loop->address) : X86_NONE;
    if (!code)
        return error_new("its code is not in the run file");
    if (found == X86_NONE || code->loops->loops.items[found].is_innermost != loop->is_innermost ||
        code->loops->loops.items[found].address != loop->address)
        return error_new("it goes round through a computed jump");
    if (!inquiry->item->snapshot)
        return error_new("it did not run after any snapshot was taken");

    const char *path = run->modules.items[run->functions.items[loop->function].module].path;
    uint64_t live = snapshot_live_address(inquiry->item->snapshot, path, loop->address);
    if (!live)
        return error_new("its code was not loaded when the snapshot was taken");
    return subject_init(subject, code->loops, found, live - loop->address);
}

static struct error *run_experiments(const struct inquiry *inquiry, struct run_experiment *row)
{
    uint32_t function = inquiry->run->loops.items[inquiry->item->loop].function;
    AUTO_PTR(stored_code_destroy)
    struct stored_code *code = stored_code_create(inquiry->run, function);
    AUTO(subject_deinit) struct subject subject = { 0 };
    TRY(find_subject(inquiry, code, &subject));
    uint64_t now = clock_now();
    if (now + inquiry->item->wait >= inquiry->deadline)
        return error_new("the budget ran out");

    uint64_t rounds = (inquiry->deadline - now) / NS_FOR_EACH_ROUND;
    AUTO(trier_deinit) struct trier trier = { .inquiry = inquiry };
    trier.bench =
        (struct bench){ inquiry->item, &subject, inquiry->deadline,
                        .rounds = (unsigned)MIN(MAX(rounds, FEWEST_ROUNDS), MOST_ROUNDS) };
    TRY(bench_start(&trier.bench));
    vec_foreach (group, &trier.bench.census.groups) {
        group->row.loop = row->loop;
        run_writer_add(inquiry->writer, RUN_ACCESS_GROUPS, &group->row);
    }
    try_all(&trier);
    bench_sum_up(&trier.bench, row);
    return NULL;
}

void inquiry_hold(const struct inquiry *inquiry)
{
    struct run_experiment row = {
        .loop = inquiry->item->loop,
        .ns = NAN,
        .cycles = NAN,
        .spread = NAN,
        .trips = NAN,
    };
    AUTO_PTR(error_destroy) struct error *error = run_experiments(inquiry, &row);
    row.problem = error ? error->message : NULL;
    run_writer_add(inquiry->writer, RUN_EXPERIMENTS, &row);
    run_writer_commit(inquiry->writer);
}
