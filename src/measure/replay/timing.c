// Takes sibling trials through a schedule's stops. Each gives every window one treatment.
#include "base/clock.h"
#include "measure/replay/contention.h"
#include "measure/replay/what_if.h"

#define OPENING_COST (10 * NS_PER_MS)
#define STOP_COST (100 * NS_PER_US)
#define PASSES 4
#define TOUCHED_PASSES 3

// A pass is made again if this many of its windows ran this much slower than they can.
#define SLOW_SHARE 0.25
#define SLOW_RATIO 1.2
#define MOST_RETRIES 2

#define LEAST_TIMED_TOUCH (32 * MIB)

// A trial that has diverged may never come to its next stop.
#define PATIENCE_FACTOR 4
#define LEAST_PATIENCE (200 * NS_PER_MS)

struct timer {
    struct schedule *schedule;
    uint64_t deadline;
    VEC(struct replay_line) saved;
};

static void timer_deinit(struct timer *timer)
{
    vec_deinit(&timer->saved);
}

static uint64_t pass_cost(const struct schedule *schedule)
{
    return OPENING_COST + schedule->native_time + STOP_COST * schedule->stops.count;
}

uint64_t schedule_touching_cost(const struct schedule *schedule)
{
    double bytes = (double)schedule->setting.snapshot->resident_bytes;
    return (TOUCHED_PASSES + (uint64_t)schedule->has_company) *
           (uint64_t)(schedule->study->touch_cost * bytes);
}

uint64_t schedule_timing_cost(const struct schedule *schedule)
{
    return PASSES * pass_cost(schedule) + (schedule->has_company ? CONTENTION_TIME : 0) +
           (schedule->touches_all ? schedule_touching_cost(schedule) : 0);
}

static struct window *first_window(const struct schedule *schedule)
{
    return &schedule->study->windows.items[schedule->first_window];
}

static void load_stops(const struct timer *timer, struct replay_state *state)
{
    const struct window *window = first_window(timer->schedule);
    vec_foreach (stop, &timer->schedule->stops) {
        state->stops[state->stop_count++] = *stop;
        if (!stop->end_hits)
            continue;
        uint64_t *lines = &state->lines[stop->first_line];
        vec_foreach (line, &window->lines)
            *lines++ = line->address;
        vec_foreach (line, &window->code_lines)
            *lines++ = *line;
        window++;
    }
    state->line_count = timer->schedule->line_count;
    state->saved_count = timer->schedule->saved_count;
    if (timer->saved.count)
        memcpy(state->saved, timer->saved.items, timer->saved.count * sizeof *state->saved);
}

// By the learnt time, which says how busy the machine was and nothing of the first run's luck.
static bool is_better(const struct replay_timing *timing, const struct replay_timing *known)
{
    return known->outcome != REPLAY_TIMED ||
           (timing->outcome == REPLAY_TIMED && timing->learnt < known->learnt);
}

// The program can write to the state, so only what is measured is read from it.
static void keep_results(struct timer *timer, const struct replay_state *state)
{
    struct schedule *schedule = timer->schedule;
    struct window *next = first_window(schedule);
    schedule->stops.count = MIN(schedule->stops.count, state->stops_done);
    vec_foreach (stop, &schedule->stops) {
        const struct replay_stop *timed = &state->stops[stop - schedule->stops.items];
        struct window *window = stop->end_hits ? next++ : NULL;
        if (!window || stop->treatment == REPLAY_SKIPPED)
            continue;
        if (is_better(&timed->timing, &window->timings[stop->treatment]))
            window->timings[stop->treatment] = timed->timing;
        stop->end_signature = timed->end_signature;
        for (uint32_t i = 0; stop->treatment == REPLAY_FETCHED && i < stop->data_lines; i++)
            window->lines.items[i].delay = state->delays[stop->first_line + i];
    }
    if (!timer->saved.count && schedule->saved_count) {
        vec_resize(&timer->saved, schedule->saved_count);
        memcpy(timer->saved.items, state->saved, schedule->saved_count * sizeof *state->saved);
    }
}

struct error *schedule_open(struct schedule *schedule, struct replayer *replayer, bool is_timed,
                            uint64_t deadline)
{
    TRY(replayer_open(replayer, &schedule->setting));
    hooks_install(&schedule->hooks, replayer);
    bool is_whole = is_timed && schedule->touches_all;
    uint64_t start = clock_now();
    if (!trial_touch(replayer->trial, is_whole ? NULL : &schedule->written, deadline))
        return error_new("the budget ran out while its memory was being copied");
    uint64_t resident = schedule->setting.snapshot->resident_bytes;
    if (is_whole && resident > LEAST_TIMED_TOUCH)
        schedule->study->touch_cost = (double)(clock_now() - start) / (double)resident;
    return NULL;
}

static struct error *make_pass(struct timer *timer, bool is_timed)
{
    struct schedule *schedule = timer->schedule;
    AUTO(replayer_close) struct replayer replayer = { 0 };
    TRY(schedule_open(schedule, &replayer, is_timed, timer->deadline));
    load_stops(timer, replayer.state);
    replayer_start(&replayer, REPLAY_TIMER);
    uint64_t now = clock_now();
    replayer_run(&replayer, MIN(timer->deadline,
                                now + LEAST_PATIENCE + PATIENCE_FACTOR * pass_cost(schedule)));
    keep_results(timer, replayer.state);
    return NULL;
}

static bool has_saved_lines(const struct window *window)
{
    uint32_t outcome = window->timings[REPLAY_COLD_CODE].outcome;
    return outcome == REPLAY_TIMED || outcome == REPLAY_INTERRUPTED;
}

static void set_treatments(struct schedule *schedule, enum replay_treatment treatment)
{
    const struct window *next = first_window(schedule);
    vec_foreach (stop, &schedule->stops) {
        const struct window *window = stop->end_hits ? next++ : NULL;
        bool is_treated = window && (treatment == REPLAY_COLD_CODE || has_saved_lines(window));
        stop->treatment = is_treated ? treatment : REPLAY_SKIPPED;
    }
}

// Returns whether any is worth a pass.
static bool set_what_ifs(struct schedule *schedule)
{
    AUTO_VEC struct u32_vec treatments = { 0 };
    bool is_any = what_ifs_plan(schedule->study, schedule->first_window, &treatments);
    const uint32_t *next = treatments.items;
    vec_foreach (stop, &schedule->stops)
        stop->treatment = stop->end_hits ? *next++ : REPLAY_SKIPPED;
    return is_any;
}

static bool was_machine_busy(const struct schedule *schedule)
{
    size_t timed = 0, slow = 0;
    for (size_t i = schedule->first_window; i < schedule->study->windows.count; i++) {
        double slowing = window_slowing(&schedule->study->windows.items[i]);
        slow += slowing > SLOW_RATIO;
        timed += slowing > 0;
    }
    return (double)slow > SLOW_SHARE * (double)timed;
}

// The first pass fetches all that it times, so it need not be touched all over.
struct error *schedule_time(struct schedule *schedule, uint64_t deadline)
{
    AUTO(timer_deinit) struct timer timer = { .schedule = schedule, .deadline = deadline };
    if (schedule->first_window == schedule->study->windows.count)
        return NULL;
    for (unsigned treatment = 0; treatment <= REPLAY_AS_IT_COMES && schedule->stops.count;
         treatment++) {
        set_treatments(schedule, treatment);
        TRY(make_pass(&timer, treatment != REPLAY_COLD_CODE));
    }
    for (unsigned retry = 0; retry < MOST_RETRIES && was_machine_busy(schedule) &&
                             clock_now() + schedule_timing_cost(schedule) < deadline;
         retry++)
        TRY(make_pass(&timer, true));
    return set_what_ifs(schedule) ? make_pass(&timer, true) : NULL;
}
