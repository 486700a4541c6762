#include "measure/replay/contention.h"

#include "base/clock.h"
#include "base/quantile.h"
#include "target/tracee.h"

#define LEAST_COMPANY 0.15 // of the samples, outside the busiest thread
#define COMPANY_SPAN (200 * (int64_t)NS_PER_MS)
#define WARM_UP (CONTENTION_TIME / 10)
#define PROBING_TIME ((CONTENTION_TIME - WARM_UP) / 2)
#define PROBE_GAP (80 * NS_PER_US)
#define LEAST_OVERLAP 1.6 // threads on a CPU, on average
#define MOST_RETRIES 3
#define MOST_HOOKS 16
#define FEWEST_PROBES 8
#define SPARE_THREADS 64 // that it may start

#define THREAD_BYTES                                            \
    roundup(offsetof(struct replay_state, probes) +             \
                sizeof(struct replay_probe[REPLAY_MAX_PROBES]), \
            4 * KIB)

enum company {
    TOGETHER,
    ALONE,
    COMPANIES,
};

// A hook at which windows begin.
struct probed_hook {
    uint32_t id;
    uint32_t windows;
    uint64_t hits; // in all of those
    struct double_vec ticks[COMPANIES];
    struct double_vec references[COMPANIES];
};

struct prober {
    struct schedule *schedule;
    struct replayer replayer;
    struct trial_area states; // by thread
    VEC(struct probed_hook) hooks;
};

static void prober_deinit(struct prober *prober)
{
    replayer_close(&prober->replayer);
    vec_foreach (hook, &prober->hooks) {
        for (enum company company = 0; company < COMPANIES; company++) {
            vec_deinit(&hook->ticks[company]);
            vec_deinit(&hook->references[company]);
        }
    }
    vec_deinit(&prober->hooks);
}

bool contention_is_likely(const struct profile_phase *phase)
{
    AUTO(id_map_deinit) struct id_map counts = { 0 };
    uint32_t all = 0, most = 0;
    vec_foreach (sample, &phase->nearby) {
        if (sample->time > COMPANY_SPAN)
            break;
        uint32_t count = ++*id_map_get(&counts, (uint64_t)sample->tid, NULL);
        most = MAX(most, count);
        all++;
    }
    return all - most > LEAST_COMPANY * all;
}

static int compare_hooks(const void *a, const void *b)
{
    return COMPARE(((const struct probed_hook *)b)->windows,
                   ((const struct probed_hook *)a)->windows);
}

static void choose_hooks(struct prober *prober)
{
    const struct schedule *schedule = prober->schedule;
    vec_resize(&prober->hooks, schedule->hooks.list.count);
    for (size_t i = schedule->first_window; i < schedule->study->windows.count; i++) {
        const struct window *window = &schedule->study->windows.items[i];
        struct probed_hook *hook = &prober->hooks.items[window->hook];
        hook->id = window->hook;
        hook->windows++;
        hook->hits += window->hook_hits;
    }
    vec_sort(&prober->hooks, compare_hooks);
    while (prober->hooks.count && (prober->hooks.count > MOST_HOOKS ||
                                   !prober->hooks.items[prober->hooks.count - 1].windows))
        prober->hooks.count--;
}

static struct replay_state *state_of(const struct prober *prober, size_t thread)
{
    return (struct replay_state *)(prober->states.bytes + thread * THREAD_BYTES);
}

// A trial_thread_hook.
static bool give_driver(void *context, size_t thread, struct user_regs_struct *regs)
{
    struct prober *prober = context;
    if (thread >= prober->states.size / THREAD_BYTES)
        return false;
    struct replay_state *state = state_of(prober, thread);
    state->role = REPLAY_PROBER;
    state->gap = (uint64_t)(PROBE_GAP / study_tick_ns(prober->schedule->study));
    state->candidate_count = (uint32_t)prober->hooks.count;
    vec_foreach (hook, &prober->hooks) {
        state->candidates[hook - prober->hooks.items] = hook->id;
        state->hooks[hook->id] = prober->schedule->hooks.list.items[hook->id].shared;
        state->hooks[hook->id].adds_jumps = false; // or it would never have its turn
        state->hooks[hook->id].span = (uint32_t)(hook->hits / hook->windows);
    }
    replayer_divert(&prober->replayer, state, prober->states.address + thread * THREAD_BYTES, regs);
    return true;
}

// The hooks are armed for good, as code cannot safely change under a thread that runs it.
static struct error *prepare(struct prober *prober, uint64_t deadline)
{
    TRY(schedule_open(prober->schedule, &prober->replayer, true, deadline));
    struct trial *trial = prober->replayer.trial;
    const struct pid_vec *tids = trial_tids(trial);
    TRY(trial_share_lazily(trial, (tids->count + SPARE_THREADS) * THREAD_BYTES, 0,
                           &prober->states));
    vec_foreach (probed, &prober->hooks) {
        const struct replay_hook *hook = &prober->schedule->hooks.list.items[probed->id].shared;
        trial_write(trial, hook->address, hook->patch, sizeof hook->patch);
    }
    for (size_t thread = 0; thread < tids->count; thread++) {
        struct user_regs_struct regs;
        if (tracee_get_regs(tids->items[thread], &regs) && give_driver(prober, thread, &regs))
            tracee_set_regs(tids->items[thread], &regs);
    }
    trial_hook_threads(trial, (struct trial_thread_hook){ give_driver, prober });
    return NULL;
}

static void keep_probe(struct prober *prober, struct replay_probe probe, enum company company)
{
    vec_foreach (hook, &prober->hooks) {
        if (hook->id == probe.hook) {
            vec_push(&hook->ticks[company], probe.ticks);
            vec_push(&hook->references[company], probe.reference);
        }
    }
}

// Empties every thread's list. COMPANIES throws the probes away.
static void take_probes(struct prober *prober, enum company company)
{
    size_t threads =
        MIN(trial_tids(prober->replayer.trial)->count, prober->states.size / THREAD_BYTES);
    for (size_t thread = 0; thread < threads; thread++) {
        struct replay_state *state = state_of(prober, thread);
        uint32_t count = MIN(state->probe_count, REPLAY_MAX_PROBES);
        for (uint32_t i = 0; company < COMPANIES && i < count; i++)
            keep_probe(prober, state->probes[i], company);
        state->probe_count = 0;
    }
}

// Returns whether the threads really ran at once, which a busy machine may prevent.
static bool probe_together(struct prober *prober)
{
    struct trial *trial = prober->replayer.trial;
    clockid_t clock;
    if (clock_getcpuclockid(trial_pid(trial), &clock))
        return false;
    take_probes(prober, COMPANIES);
    uint64_t began = clock_now(), used = clock_read(clock);
    trial_wait(trial, began + PROBING_TIME);
    return (double)(clock_read(clock) - used) >= LEAST_OVERLAP * (double)(clock_now() - began);
}

static void probe(struct prober *prober, uint64_t deadline)
{
    struct trial *trial = prober->replayer.trial;
    trial_resume(trial);
    trial_wait(trial, clock_now() + WARM_UP);
    bool has_overlapped = probe_together(prober);
    for (unsigned retry = 0; !has_overlapped && retry < MOST_RETRIES && clock_now() < deadline;
         retry++)
        has_overlapped = probe_together(prober);
    if (trial_stop(trial).state != TRIAL_RUNNING || !has_overlapped)
        return;
    take_probes(prober, TOGETHER);
    replayer_run(&prober->replayer, clock_now() + PROBING_TIME);
    take_probes(prober, ALONE);
}

static double ratio_of(struct double_vec times[COMPANIES])
{
    return quantile_median(&times[TOGETHER]) / quantile_median(&times[ALONE]);
}

static bool runs_in(const struct schedule *schedule, uint32_t hook, const struct window *window)
{
    uint32_t function = schedule->study->sites.items[schedule->hooks.list.items[hook].site].value;
    vec_foreach (part, &window->parts) {
        if (part->function == function)
            return true;
    }
    return false;
}

// That of its own hook or, failing that, of the most used in one of its functions.
static struct contention contention_of(const struct prober *prober, const struct window *window)
{
    struct contention best = { 0 };
    vec_foreach (hook, &prober->hooks) {
        if (MIN(hook->ticks[TOGETHER].count, hook->ticks[ALONE].count) < FEWEST_PROBES ||
            !runs_in(prober->schedule, hook->id, window))
            continue;
        if (hook->id == window->hook || best.code == 0)
            best = (struct contention){ ratio_of(hook->ticks), ratio_of(hook->references) };
    }
    return best;
}

struct error *contention_measure(struct schedule *schedule, uint64_t deadline)
{
    struct replay_study *study = schedule->study;
    if (!schedule->has_company)
        return NULL;
    for (size_t i = schedule->first_window; i < study->windows.count; i++)
        study->windows.items[i].has_company = true;
    AUTO(prober_deinit) struct prober prober = { .schedule = schedule };
    choose_hooks(&prober);
    if (!prober.hooks.count)
        return NULL;
    TRY(prepare(&prober, deadline));
    probe(&prober, deadline);
    for (size_t i = schedule->first_window; i < study->windows.count; i++)
        study->windows.items[i].contention = contention_of(&prober, &study->windows.items[i]);
    return NULL;
}
