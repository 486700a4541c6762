#include "machine/ceilings/survey.h"

#include <signal.h>

#include "base/clock.h"
#include "machine/ceilings/cache.h"
#include "machine/ceilings/verdict.h"
#include "machine/isolate.h"
#include "machine/store.h"
#include "target/headroom.h"

#define QUICK_LIMIT (2700 * NS_PER_MS)
#define FULL_LIMIT (28 * NS_PER_S)

// However few figures are left, their readings lie this far apart.
#define SHORTEST_PASS (20 * NS_PER_MS)

struct survey {
    struct survey_plan plan;
    struct u32_vec wanted; // places in the plan
    uint64_t deadline;
};

static void survey_deinit(struct survey *survey)
{
    survey_plan_deinit(&survey->plan);
    vec_deinit(&survey->wanted);
}

// False once there is no more to do, or no more time.
static bool make_pass(const struct survey *survey, struct probe_state *probe_state,
                      struct reading_log *logs)
{
    bool has_measured = false;
    vec_foreach (index, &survey->wanted) {
        const struct planned_ceiling *ceiling = &survey->plan.ceilings.items[*index];
        struct reading_log *log = &logs[*index];
        if (!verdict_wants_more(ceiling, log))
            continue;
        if (clock_now() >= survey->deadline)
            return false;
        log->readings[log->count] = probe_ceiling(probe_state, ceiling);
        // The child may be killed at any point, and must not leave half a reading.
        __atomic_store_n(&log->count, log->count + 1, __ATOMIC_RELEASE);
        has_measured = true;
    }
    return has_measured;
}

static void measure_in_child(void *context, void *logs)
{
    const struct survey *survey = context;
    isolate_pin(survey->plan.cpus.items[0]);
    struct probe_state probe_state = {
        .plan = &survey->plan,
        .extensions = topology_of_host()->extensions,
        .areas = new_array(struct stream_area, survey->plan.cpus.count),
    };
    for (probe_state.pass = 1;; probe_state.pass++) {
        uint64_t earliest_end = clock_now() + SHORTEST_PASS;
        if (!make_pass(survey, &probe_state, logs))
            return;
        while (clock_now() < earliest_end)
            stopwatch_ghz(); // asleep, the core would slow its clock
    }
}

static void measure(struct survey *survey, struct ceiling_vec *fresh, struct strset *notes)
{
    uint64_t now = clock_now();
    if (!survey->wanted.count || now >= survey->deadline)
        return;
    size_t count = survey->plan.ceilings.count;
    AUTO_FREE struct reading_log *logs = new_array(struct reading_log, count);
    struct progress progress = progress_begin("Measuring this machine", 0);
    struct isolated job = {
        measure_in_child, survey, logs, count * sizeof *logs, survey->deadline - now, &progress,
    };
    int ending = 0;
    AUTO_PTR(error_destroy) struct error *error = isolate_run(&job, &ending);
    progress_end(&progress);
    if (error)
        strset_printf(notes, "The machine was not measured: %s.", error->message);
    else if (ending && ending != SIGALRM)
        strset_printf(notes, "Measuring the machine ended early: %s.", strsignal(ending));

    vec_foreach (index, &survey->wanted) {
        if (logs[*index].count)
            vec_push(fresh, verdict_on(&survey->plan.ceilings.items[*index], &logs[*index]));
    }
}

static void note_gaps(const struct survey *survey, const struct ceiling_vec *fresh,
                      struct strset *notes)
{
    if (!topology_of_host()->levels)
        strset_printf(notes, "This system does not describe its caches, so none was measured.");
    if (survey->plan.lacks_memory)
        strset_printf(notes, "Too little memory is free to measure all of memory's bandwidths.");
    if (fresh->count < survey->wanted.count && clock_now() >= survey->deadline) {
        strset_printf(notes,
                      "There was no time to measure %zu of the machine's ceilings. Run "
                      "payoff machine once, and later runs will have them.",
                      survey->wanted.count - fresh->count);
    }
}

static void list_wanted(struct survey *survey, const struct survey_options *options,
                        struct ceiling_vec *cached)
{
    cached->count = survey->wanted.count = 0;
    if (options->trust != TRUST_NONE)
        ceiling_cache_load(options->trust == TRUST_RECENT, cached);
    vec_foreach (planned, &survey->plan.ceilings)
        if ((planned->is_quick || options->is_full) && !ceiling_find(cached, planned->key))
            vec_push(&survey->wanted, (uint32_t)(planned - survey->plan.ceilings.items));
}

static void fill_gaps(struct survey *survey, const struct survey_options *options,
                      struct ceiling_vec *cached, struct ceiling_vec *fresh, struct strset *notes)
{
    AUTO_FD int turn = -1;
    if (store_await_turn(options->deadline ?: clock_now() + 2 * FULL_LIMIT, &turn)) {
        list_wanted(survey, options, cached);
        uint64_t limit = clock_now() + (options->is_full ? FULL_LIMIT : QUICK_LIMIT);
        survey->deadline = MIN(options->deadline ?: limit, limit);
        measure(survey, fresh, notes);
    }
    AUTO_PTR(error_destroy) struct error *error = fresh->count ? ceiling_cache_add(fresh) : NULL;
    if (error)
        strset_printf(notes, "payoff %s.", error->message);
    note_gaps(survey, fresh, notes);
}

void survey_machine(const struct survey_options *options, struct machine_profile *profile,
                    struct strset *notes)
{
    const struct topology *host = topology_of_host();
    AUTO(survey_deinit) struct survey survey = { 0 };
    AUTO_VEC struct ceiling_vec cached = { 0 };
    AUTO_VEC struct ceiling_vec fresh = { 0 };
    uint64_t spare_memory = headroom_of(getpid()) / 2;
    survey_plan_init(&survey.plan, host, topology_pick_cpu(host), spare_memory);
    list_wanted(&survey, options, &cached);
    if (survey.wanted.count && (!options->deadline || clock_now() < options->deadline))
        fill_gaps(&survey, options, &cached, &fresh, notes);

    profile->topology = *host;
    profile->topology.cpus = (__typeof__(host->cpus)){ 0 };
    vec_foreach (planned, &survey.plan.ceilings) {
        const struct ceiling *known =
            ceiling_find(&fresh, planned->key) ?: ceiling_find(&cached, planned->key);
        if (known && known->value > 0)
            vec_push(&profile->ceilings, *known);
    }
}
