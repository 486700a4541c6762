#include "measure/replay/replay.h"

#include <math.h>

#include "base/clock.h"
#include "base/progress.h"
#include "machine/topology.h"
#include "measure/replay/contention.h"
#include "measure/replay/results.h"
#include "measure/replay/schedule.h"

#define LONGEST_GAP NS_PER_MS
#define SHORTEST_GAP (100 * NS_PER_US) // the caches and the predictor need this to recover
#define WINDOW_COST NS_PER_MS          // but for its gaps
#define LARGEST_SPAN 0.2               // of a phase's time, that its stops need be spread over
#define MOST_TOUCHING 0.5              // of a schedule's time
#define SHORTEST_SCHEDULE (100 * NS_PER_MS)
#define MOST_ROUNDS 4
#define SELDOM_SHARE 0.005
#define MOST_SPARE 0.8 // of the time from goal to deadline, that may be planned for

#define NO_TIME "the budget ran out before it had enough windows"

struct phase_state {
    uint32_t phase;
    uint64_t longest_gap;
    double demand;
    bool is_spent;
};

VEC_TYPE(phase_state_vec, struct phase_state);

static void schedule_deinit(struct schedule *schedule)
{
    hooks_deinit(&schedule->hooks);
    vec_deinit(&schedule->stops);
    vec_deinit(&schedule->written);
}

static uint32_t function_of(const struct replay_study *study, const struct profile_sample *sample)
{
    return study->profile.run->frames.items[sample->frame].function;
}

static bool is_wanted(const struct replay_study *study, uint32_t phase,
                      const struct profile_sample *sample)
{
    return sample->time >= 0 && study_wants_windows(study, phase, function_of(study, sample));
}

// For the functions that ran soon after the snapshot, should they end with too few windows.
static void set_excuse(struct replay_study *study, uint32_t phase, const char *excuse)
{
    const struct profile_phase *own = &study->profile.phases.items[phase];
    vec_foreach (sample, &own->nearby) {
        uint32_t function = function_of(study, sample);
        if (!is_wanted(study, phase, sample))
            continue;
        if (own->is_soon[function])
            study->problems.items[function].excuse = excuse;
        else if (user_profile_share(&study->profile, function) < SELDOM_SHARE)
            study->problems.items[function].excuse = "it ran too seldom for windows to meet it";
    }
}

// The one that spends most time in what is wanted.
static size_t choose_thread(const struct replay_study *study, uint32_t phase)
{
    const struct profile_phase *own = &study->profile.phases.items[phase];
    const struct frozen_thread_vec *threads = &own->snapshot->threads;
    AUTO(id_map_deinit) struct id_map counts = { 0 };
    vec_foreach (sample, &own->nearby)
        *id_map_get(&counts, (uint64_t)sample->tid, NULL) += is_wanted(study, phase, sample);
    size_t best = 0;
    uint32_t most = 0;
    vec_foreach (thread, threads) {
        uint32_t count = *id_map_get(&counts, (uint64_t)thread->tid, NULL) + thread->was_running;
        if (count > most)
            best = (size_t)(thread - threads->items);
        most = MAX(most, count);
    }
    return best;
}

static struct replayer_setting setting_for(const struct replay_study *study, uint32_t phase)
{
    const struct snapshot *snapshot = study->profile.phases.items[phase].snapshot;
    uint64_t taken = (uint64_t)study->profile.run->recordings.items[1].started + snapshot->time;
    return (struct replayer_setting){
        .snapshot = snapshot,
        .first_thread = choose_thread(study, phase),
        .cpu = topology_pick_cpu(topology_of_host()),
        .real_time = taken,
        .monotonic_time = clock_now() - (clock_read(CLOCK_REALTIME) - taken),
    };
}

// Stops are spread as widely as the time allows, since a program changes as it goes.
static void fit_to_time(struct schedule *schedule, const struct phase_state *state,
                        struct replay_budget budget)
{
    const struct replay_study *study = schedule->study;
    uint64_t now = clock_now();
    double left = (double)(budget.goal - MIN(now, budget.goal));
    schedule->touches_all = (double)schedule_touching_cost(schedule) <= MOST_TOUCHING * left;
    double windows = study_windows_wanted(study, state->phase);
    double each = (left - (double)schedule_timing_cost(schedule)) / windows - WINDOW_COST;
    double span = LARGEST_SPAN * state->demand * (double)study->profile.time;
    double gap = fmin(each / REPLAY_TREATMENTS, span / windows);
    schedule->gap = (uint64_t)fmin(fmax(gap, SHORTEST_GAP), (double)state->longest_gap);
}

static void study_phase(struct replay_study *study, struct phase_state *state,
                        struct replay_budget budget)
{
    AUTO(schedule_deinit)
    struct schedule schedule = { .study = study,
                                 .phase = state->phase,
                                 .setting = setting_for(study, state->phase),
                                 .first_window = study->windows.count };
    schedule.code = (struct live_code){ .snapshot = schedule.setting.snapshot,
                                        .catalog = study->catalog,
                                        .sites = &study->sites };
    schedule.hooks.code = &schedule.code;
    schedule.has_company = contention_is_likely(&study->profile.phases.items[state->phase]);
    fit_to_time(&schedule, state, budget);
    uint64_t soonest = clock_now() + schedule_timing_cost(&schedule) + 2 * SHORTEST_SCHEDULE;
    AUTO_PTR(error_destroy)
    struct error *error = schedule_make(&schedule, MIN(MAX(budget.goal, soonest), budget.deadline));
    if (!error)
        error = schedule_time(&schedule, budget.deadline);
    if (!error)
        error = contention_measure(&schedule, budget.deadline);
    set_excuse(study, state->phase,
               error ? arena_strdup(&study->arena, error->message) : schedule.ending ?: NO_TIME);
    bool is_spoilt =
        3 * study_reopen_disturbed(study, schedule.first_window) > schedule.stops.count;
    state->is_spent = error || !(schedule.ending || schedule.is_cut_short || is_spoilt);
    if (schedule.ending) // it is gone through again, with its stops closer together
        state->longest_gap = MAX(schedule.gap / 4, SHORTEST_GAP);
}

static int compare_demands(const void *a, const void *b)
{
    return COMPARE(((const struct phase_state *)b)->demand,
                   ((const struct phase_state *)a)->demand);
}

// The hottest phase goes first, and each may use its share of the time that is left.
static void make_round(struct replay_study *study, struct phase_state_vec *states,
                       struct replay_budget budget, struct progress *progress)
{
    uint64_t shortest =
        (study->windows.count ? 4 : 1) * SHORTEST_SCHEDULE; // that is worth starting
    double demand = 0;
    vec_foreach (state, states)
        demand += state->demand = state->is_spent ? 0 : study_demand(study, state->phase);
    vec_sort(states, compare_demands);
    vec_foreach (state, states) {
        uint64_t now = clock_now();
        if (state->demand <= 0 || now + shortest > budget.goal)
            return;
        uint64_t goal = now + (uint64_t)((double)(budget.goal - now) * state->demand / demand);
        study_phase(study, state, (struct replay_budget){ goal, budget.deadline });
        demand -= state->demand;
        progress_add(progress, MIN(clock_now(), budget.goal) - now);
    }
}

static void study_phases(struct replay_study *study, struct replay_budget budget)
{
    AUTO_VEC struct phase_state_vec states = { 0 };
    for (uint32_t phase = 0; phase < study->profile.phases.count; phase++) {
        vec_push(&states, (struct phase_state){ .phase = phase, .longest_gap = LONGEST_GAP });
        set_excuse(study, phase, NO_TIME);
    }
    uint64_t now = clock_now();
    if (!states.count || now + SHORTEST_SCHEDULE > budget.goal)
        return;
    study->predictor = predictor_measure(predictor_time_branches);
    struct progress progress = progress_begin("Replaying", budget.goal - now);
    for (unsigned round = 0; round < MOST_ROUNDS; round++)
        make_round(study, &states, budget, &progress);
    progress_end(&progress);
}

void replay_run(struct run_writer *writer, struct catalog *catalog, const struct run *run,
                const struct snapshot_list *snapshots, struct replay_budget budget)
{
    AUTO(study_deinit) struct replay_study study = { 0 };
    AUTO_PTR(error_destroy) struct error *error = study_init(&study, catalog, run, snapshots);
    if (error) {
        run_writer_note(writer, "Nothing was replayed: %s.", error->message);
        return;
    }
    // A flat profile needs the most windows, and leaves the least for experiments on loops.
    double spare = MOST_SPARE * (double)(budget.deadline - MIN(budget.goal, budget.deadline));
    budget.goal += (uint64_t)(study_flatness(&study) * spare);
    study_phases(&study, budget);
    replay_write_results(writer, &study);
}
