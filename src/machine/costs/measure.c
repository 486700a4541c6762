#include "machine/costs/measure.h"

#include <math.h>

#include "base/clock.h"
#include "machine/costs/cache.h"
#include "machine/costs/core.h"
#include "machine/costs/probes.h"
#include "machine/isolate.h"
#include "machine/store.h"
#include "machine/topology.h"

#define MOST_PASSES 3
#define MOST_NS_A_FORM (200 * NS_PER_MS)
#define PATIENCE_NS NS_PER_S
#define PATIENCE_NS_A_FORM (30 * NS_PER_MS)
#define GRACE_NS (2 * NS_PER_S)
#define LONGEST_WAIT_NS (30 * NS_PER_S)
#define WIDTH_TOLERANCE 1.05

enum trial_state {
    TRIAL_UNSCREENED,
    TRIAL_WAITING,
    TRIAL_RUNNING, // so it is the culprit if the child dies
    TRIAL_MEASURED,
    TRIAL_REFUSED,
};

struct trial {
    const struct insn_form *form;
    enum trial_state state;
    struct form_cost cost;
};

// What the child works on, and hands back.
struct batch {
    struct core_costs core;
    bool is_cache_stale; // the core has proved faster than it was when the cache was made
    uint64_t deadline;
    size_t count;
    struct trial trials[];
};

struct core_costs costs_host_features(void)
{
    unsigned extensions = topology_of_host()->extensions;
    return (struct core_costs){
        .vector_bytes = extensions_vector_bytes(extensions),
        .has_fma = (extensions & EXTENSION_FMA) != 0,
    };
}

static bool has_time(const struct batch *batch)
{
    return !batch->deadline || clock_now() < batch->deadline;
}

static double known_width(const struct batch *batch)
{
    return batch->core.is_noisy ? 0 : batch->core.issue_width;
}

static uint64_t time_left(const struct batch *batch)
{
    return batch->deadline ? batch->deadline - MIN(clock_now(), batch->deadline) : UINT64_MAX;
}

static void try_core(struct microbench *bench, struct crossings *crossings, struct batch *batch)
{
    bool is_known = known_width(batch) > 0;
    if (is_known && 1 / bench->slot > WIDTH_TOLERANCE * batch->core.issue_width) {
        batch->is_cache_stale = true;
        is_known = false;
    }

    for (int pass = 0; pass < MOST_PASSES && (pass == 0 || (bench->is_noisy && has_time(batch)));
         pass++) {
        bench->is_noisy = false;
        *crossings = latency_time_crossings(bench);
        if (is_known)
            continue;
        struct core_costs core = costs_host_features();
        core_time(bench, crossings, &core);
        core.is_noisy = bench->is_noisy || !microbench_has_full_width(bench);
        batch->core = core;
    }
}

static void try_form(struct microbench *bench, struct probes *probes,
                     const struct crossings *crossings, const struct core_costs *core,
                     struct trial *trial)
{
    struct test_insn test_insn;
    struct form_cost cost = form_cost_of_nothing();
    trial->state = TRIAL_RUNNING;
    bench->is_noisy = false;
    if (!test_insn_init(&test_insn, trial->form) ||
        !probes_time_form(bench, probes, &test_insn, &cost)) {
        trial->state = TRIAL_REFUSED;
        return;
    }
    latency_time_form(bench, &test_insn, crossings, core, &cost);
    cost.is_noisy = bench->is_noisy || core->is_noisy;
    trial->cost = cost;
    trial->state = TRIAL_MEASURED;
}

// Noisy forms wait for a later pass, by when the disturbance may be over. False if the core proves
// to have been busy from the start.
static bool try_batch(struct batch *batch)
{
    AUTO(microbench_deinit) struct microbench bench;
    uint64_t patience = PATIENCE_NS + batch->count * PATIENCE_NS_A_FORM;
    microbench_init(&bench, known_width(batch), MIN(patience, time_left(batch) / 3));
    struct crossings crossings;
    try_core(&bench, &crossings, batch);

    struct probes probes = { 0 };
    for (int pass = 0; pass < (batch->core.is_noisy ? 1 : MOST_PASSES); pass++) {
        for (struct trial *trial = batch->trials; trial < batch->trials + batch->count; trial++) {
            bool is_due = trial->state == TRIAL_WAITING ||
                          (pass && trial->state == TRIAL_MEASURED && trial->cost.is_noisy);
            if (is_due && has_time(batch) && !bench.is_outpaced)
                try_form(&bench, &probes, &crossings, &batch->core, trial);
        }
    }
    return !bench.is_outpaced;
}

// Lets the forms that the host lacks end their children before any of those waits for a quiet
// core. False if none is left to time.
static bool screen_forms(struct batch *batch)
{
    bool has_any = false;
    for (struct trial *trial = batch->trials; trial < batch->trials + batch->count; trial++) {
        struct test_insn test_insn;
        if (trial->state == TRIAL_UNSCREENED && has_time(batch)) {
            trial->state = TRIAL_RUNNING;
            bool runs = test_insn_init(&test_insn, trial->form) && probes_run_form(&test_insn);
            trial->state = runs ? TRIAL_WAITING : TRIAL_REFUSED;
        }
        has_any |= trial->state == TRIAL_WAITING;
    }
    return has_any;
}

static void work(UNUSED void *context, void *results)
{
    struct batch *batch = results;
    if (!screen_forms(batch) && batch->core.issue_width > 0)
        return;
    for (int start = 1; !try_batch(batch); start++) {
        batch->is_cache_stale = batch->core.is_noisy = true;
        bool starts_again = start < MOST_PASSES && has_time(batch);
        for (struct trial *trial = batch->trials; trial < batch->trials + batch->count; trial++) {
            trial->cost.is_noisy = true;
            if (starts_again && trial->state == TRIAL_MEASURED)
                trial->state = TRIAL_WAITING;
        }
        if (!starts_again)
            return;
    }
}

static bool refuse_culprit(struct batch *batch)
{
    for (struct trial *trial = batch->trials; trial < batch->trials + batch->count; trial++) {
        if (trial->state == TRIAL_RUNNING) {
            trial->state = TRIAL_REFUSED;
            return true;
        }
    }
    return false;
}

// An instruction that the host lacks kills the child, and the next one goes on after it.
static struct error *run_batch(struct batch *batch)
{
    AUTO(progress_end) struct progress progress = progress_begin("Timing instructions", 0);
    int ending;
    do {
        uint64_t limit = MIN(PATIENCE_NS + batch->count * MOST_NS_A_FORM, time_left(batch));
        struct isolated job = {
            .work = work,
            .results = batch,
            .results_size = sizeof *batch + batch->count * sizeof *batch->trials,
            .time_limit_ns = limit + GRACE_NS,
            .progress = &progress,
        };
        TRY(isolate_run(&job, &ending));
    } while (ending && refuse_culprit(batch) && has_time(batch));
    if (batch->core.issue_width > 0)
        return NULL;
    return error_new("cannot time instructions: %s",
                     ending ? strsignal(ending) : "this system does not let generated code run");
}

// Takes what the cache has, and leaves the rest to be measured.
static struct batch *batch_create(const struct form_set *forms, const struct cost_table *cache,
                                  uint64_t deadline)
{
    struct batch *batch = xcalloc(1, sizeof *batch + forms->count * sizeof *batch->trials);
    *batch = (struct batch){ .core = cache->core, .deadline = deadline };
    vec_foreach (form, forms) {
        struct test_insn test_insn;
        if (!cost_table_find(cache, form->name) && test_insn_init(&test_insn, form))
            batch->trials[batch->count++].form = form;
    }
    return batch;
}

static struct error *measure_missing(const struct form_set *forms, uint64_t deadline,
                                     struct cost_table *cache, bool *was_stale)
{
    AUTO_FREE struct batch *batch = batch_create(forms, cache, deadline);
    if (!has_time(batch) || (!batch->count && !cost_table_is_empty(cache)))
        return NULL;
    struct error *error = run_batch(batch);
    *was_stale = batch->is_cache_stale;
    if (batch->is_cache_stale)
        cost_table_deinit(cache);
    cache->core = batch->core;
    for (struct trial *trial = batch->trials; trial < batch->trials + batch->count; trial++) {
        if (trial->state == TRIAL_MEASURED)
            *cost_table_get(cache, trial->form->name) = trial->cost;
    }
    cost_cache_save(cache);
    return error;
}

struct error *costs_measure(const struct form_set *forms, uint64_t deadline,
                            struct cost_table *table)
{
    AUTO_FD int turn = -1;
    store_await_turn(deadline ?: clock_now() + LONGEST_WAIT_NS, &turn);
    AUTO(cost_table_deinit) struct cost_table cache = { 0 };
    cost_cache_load(&cache);
    bool was_stale = false;
    struct error *error = measure_missing(forms, deadline, &cache, &was_stale);
    if (was_stale && !error)
        error = measure_missing(forms, deadline, &cache, &was_stale);

    if (!cost_table_is_empty(&cache))
        table->core = cache.core;
    vec_foreach (form, forms) {
        const struct form_cost *cost = cost_table_find(&cache, form->name);
        if (cost)
            *cost_table_get(table, form->name) = *cost;
    }
    return error;
}
