#include "machine/ceilings/measure.h"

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

struct measurement {
    struct ceilings_plan plan;
    struct u32_vec wanted; // places in the plan
    uint64_t deadline;
};

static void measurement_deinit(struct measurement *measurement)
{
    ceilings_plan_deinit(&measurement->plan);
    vec_deinit(&measurement->wanted);
}

// False once there is no more to do, or no more time.
static bool make_pass(const struct measurement *measurement, struct probe_state *probe_state,
                      struct reading_log *logs)
{
    bool has_measured = false;
    vec_foreach (index, &measurement->wanted) {
        const struct planned_ceiling *ceiling = &measurement->plan.ceilings.items[*index];
        struct reading_log *log = &logs[*index];
        if (!verdict_wants_more(ceiling, log))
            continue;
        if (clock_now() >= measurement->deadline)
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
    const struct measurement *measurement = context;
    isolate_pin(measurement->plan.cpus.items[0]);
    struct probe_state probe_state = {
        .plan = &measurement->plan,
        .extensions = topology_of_host()->extensions,
        .areas = new_array(struct stream_area, measurement->plan.cpus.count),
    };
    for (probe_state.pass = 1;; probe_state.pass++) {
        uint64_t earliest_end = clock_now() + SHORTEST_PASS;
        if (!make_pass(measurement, &probe_state, logs))
            return;
        while (clock_now() < earliest_end)
            stopwatch_ghz(); // asleep, the core would slow its clock
    }
}

static void measure(struct measurement *measurement, struct ceiling_vec *fresh,
                    struct strset *notes)
{
    uint64_t now = clock_now();
    if (!measurement->wanted.count || now >= measurement->deadline)
        return;
    size_t count = measurement->plan.ceilings.count;
    AUTO_FREE struct reading_log *logs = new_array(struct reading_log, count);
    struct progress progress = progress_begin("Measuring this machine", 0);
    struct isolated job = {
        measure_in_child, measurement, logs, count * sizeof *logs, measurement->deadline - now,
        &progress,
    };
    int ending = 0;
    AUTO_PTR(error_destroy) struct error *error = isolate_run(&job, &ending);
    progress_end(&progress);
    if (error)
        strset_printf(notes, "The machine was not measured: %s.", error->message);
    else if (ending && ending != SIGALRM)
        strset_printf(notes, "Measuring the machine ended early: %s.", strsignal(ending));

    vec_foreach (index, &measurement->wanted) {
        if (logs[*index].count)
            vec_push(fresh, verdict_on(&measurement->plan.ceilings.items[*index], &logs[*index]));
    }
}

static void note_gaps(const struct measurement *measurement, const struct ceiling_vec *fresh,
                      struct strset *notes)
{
    if (!topology_of_host()->levels)
        strset_printf(notes, "This system does not describe its caches, so none was measured.");
    if (measurement->plan.lacks_memory)
        strset_printf(notes, "Too little memory is free to measure all of memory's bandwidths.");
    if (fresh->count < measurement->wanted.count && clock_now() >= measurement->deadline) {
        strset_printf(notes,
                      "There was no time to measure %zu of the machine's ceilings. Run "
                      "payoff machine once, and later runs will have them.",
                      measurement->wanted.count - fresh->count);
    }
}

static void list_wanted(struct measurement *measurement, const struct ceilings_options *options,
                        struct ceiling_vec *cached)
{
    cached->count = measurement->wanted.count = 0;
    if (options->trust != TRUST_NONE)
        ceiling_cache_load(options->trust == TRUST_RECENT, cached);
    vec_foreach (planned, &measurement->plan.ceilings)
        if ((planned->is_quick || options->is_full) && !ceiling_find(cached, planned->key))
            vec_push(&measurement->wanted, (uint32_t)(planned - measurement->plan.ceilings.items));
}

static void fill_gaps(struct measurement *measurement, const struct ceilings_options *options,
                      struct ceiling_vec *cached, struct ceiling_vec *fresh, struct strset *notes)
{
    AUTO_FD int turn = -1;
    if (store_await_turn(options->deadline ?: clock_now() + 2 * FULL_LIMIT, &turn)) {
        list_wanted(measurement, options, cached);
        uint64_t limit = clock_now() + (options->is_full ? FULL_LIMIT : QUICK_LIMIT);
        measurement->deadline = MIN(options->deadline ?: limit, limit);
        measure(measurement, fresh, notes);
    }
    AUTO_PTR(error_destroy) struct error *error = fresh->count ? ceiling_cache_add(fresh) : NULL;
    if (error)
        strset_printf(notes, "payoff %s.", error->message);
    note_gaps(measurement, fresh, notes);
}

void ceilings_measure(const struct ceilings_options *options, struct machine_profile *profile,
                      struct strset *notes)
{
    const struct topology *host = topology_of_host();
    AUTO(measurement_deinit) struct measurement measurement = { 0 };
    AUTO_VEC struct ceiling_vec cached = { 0 };
    AUTO_VEC struct ceiling_vec fresh = { 0 };
    uint64_t spare_memory = headroom_of(getpid()) / 2;
    ceilings_plan_init(&measurement.plan, host, topology_pick_cpu(host), spare_memory);
    list_wanted(&measurement, options, &cached);
    if (measurement.wanted.count && (!options->deadline || clock_now() < options->deadline))
        fill_gaps(&measurement, options, &cached, &fresh, notes);

    profile->topology = *host;
    profile->topology.cpus = (__typeof__(host->cpus)){ 0 };
    vec_foreach (planned, &measurement.plan.ceilings) {
        const struct ceiling *known =
            ceiling_find(&fresh, planned->key) ?: ceiling_find(&cached, planned->key);
        if (known && known->value > 0)
            vec_push(&profile->ceilings, *known);
    }
}
