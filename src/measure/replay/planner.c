// Chooses a schedule's stops. They fall at random moments, so windows are a fair sample of the
// time, except that code which has enough of them is passed over.
#include "base/clock.h"
#include "measure/replay/schedule.h"
#include "measure/replay/trace.h"

#define WARM_UP_GAPS 64 // a fresh fork is cold
#define LONGEST_WARM_UP (30 * NS_PER_MS)
#define RANK_TICKS 4000 // by which each candidate has precedence over the next
#define MOST_USUAL 24
#define MOST_UNSEEN (REPLAY_MAX_CANDIDATES - MOST_USUAL)
#define UNSEEN_DRAWS 100
#define FEWEST_UNSEEN 4
#define LOOK_BACK (20 * (int64_t)NS_PER_MS)
#define LOOK_AHEAD (50 * (int64_t)NS_PER_MS)
#define SHORTEST_CUT_WINDOW 1000 // instructions, for one that ends at an obstacle
#define SELDOM_HITS 8

struct planner {
    struct schedule *schedule;
    struct replayer replayer;
    struct block_tracer tracer;
    struct window_trace trace;
    struct id_map frame_hooks;
    struct u32_vec candidates;
    struct u32_vec hits; // by site: scratch, all zeros between uses
    uint32_t overshoot;  // the trace's events from here on came after the last window
    uint64_t deadline;
};

static void planner_deinit(struct planner *planner)
{
    vec_deinit(&planner->hits);
    vec_deinit(&planner->candidates);
    id_map_deinit(&planner->frame_hooks);
    window_trace_deinit(&planner->trace);
    block_tracer_deinit(&planner->tracer);
    replayer_close(&planner->replayer);
}

// How long the next gap may last, if the trials that follow are to run through it too.
static uint64_t longest_gap(const struct planner *planner)
{
    uint64_t committed = clock_now() + schedule_timing_cost(planner->schedule);
    return committed < planner->deadline ? (planner->deadline - committed) / REPLAY_TREATMENTS : 0;
}

static uint32_t hook_for_frame(struct planner *planner, uint32_t id)
{
    struct schedule *schedule = planner->schedule;
    const struct run *run = schedule->study->profile.run;
    const uint32_t *known = id_map_find(&planner->frame_hooks, id);
    if (known)
        return *known;
    const struct run_frame *frame = &run->frames.items[id];
    const char *module = run->modules.items[run_frame_function(run, frame)->module].path;
    uint64_t address = snapshot_live_address(schedule->setting.snapshot, module, frame->address);
    uint32_t hook = address ? hooks_near(&schedule->hooks, &planner->replayer, address) : NO_HOOK;
    struct function_problems *problems = &schedule->study->problems.items[frame->function];
    if (hook == NO_HOOK && !problems->obstacle)
        problems->obstacle = live_code_locate(&schedule->code, address).origin
                                 ? "no place was found at which to stop it"
                                 : "its code is the kernel's, or generated, or was loaded later";
    return *id_map_get(&planner->frame_hooks, id, NULL) = hook;
}

// The recording tells what the program will soon be doing. The planner is slower, up to about
// twice.
static void list_coming_frames(struct planner *planner, struct u32_vec *frames)
{
    const struct schedule *schedule = planner->schedule;
    const struct run *run = schedule->study->profile.run;
    int64_t now = (int64_t)schedule->native_time;
    int64_t reach = now + (int64_t)longest_gap(planner);
    bool is_any_ahead = false;
    vec_foreach (sample, &schedule->study->profile.phases.items[schedule->phase].nearby) {
        if (sample->time > reach ||
            (sample->time > now + LOOK_AHEAD && frames->count >= REPLAY_MAX_CANDIDATES))
            break;
        const uint32_t *hook = id_map_find(&planner->frame_hooks, sample->frame);
        if (sample->time < now / 2 - LOOK_BACK || (hook && *hook == NO_HOOK) ||
            !study_wants_windows(schedule->study, schedule->phase,
                                 run->frames.items[sample->frame].function))
            continue;
        vec_push(frames, sample->frame);
        is_any_ahead |= sample->time >= now / 2;
    }
    if (!is_any_ahead)
        frames->count = 0;
}

// Returns whether the frame has a hook.
static bool add_candidate(struct planner *planner, uint32_t frame, uint64_t delay)
{
    uint32_t hook = hook_for_frame(planner, frame);
    vec_foreach (known, &planner->candidates) {
        if (*known == hook)
            return true;
    }
    if (hook == NO_HOOK)
        return false;
    struct replay_state *state = planner->replayer.state;
    state->hooks[hook].delay = (uint32_t)delay;
    state->candidates[planner->candidates.count] = hook;
    vec_push(&planner->candidates, hook);
    state->candidate_count = (uint32_t)planner->candidates.count;
    return true;
}

// In a flat profile, much of the time is in functions that random stops would take long to meet.
static void add_unseen_candidates(struct planner *planner)
{
    struct replay_study *study = planner->schedule->study;
    uint32_t phase = planner->schedule->phase;
    const struct profile_phase *own = &study->profile.phases.items[phase];
    AUTO_VEC struct u32_vec frames = { 0 };
    for (unsigned i = 0; i < UNSEEN_DRAWS && frames.count < MOST_UNSEEN; i++) {
        uint32_t frame = own->nearby.items[random_below(&study->random, own->nearby.count)].frame;
        if (study_is_unseen(study, phase, study->profile.run->frames.items[frame].function))
            vec_push(&frames, frame);
    }
    for (size_t i = 0; frames.count >= FEWEST_UNSEEN && i < frames.count; i++)
        add_candidate(planner, frames.items[i], 0);
}

// They are drawn from the samples, and ranked as drawn, so windows begin where the time is.
static bool choose_candidates(struct planner *planner, uint64_t gap_ticks)
{
    AUTO_VEC struct u32_vec frames = { 0 };
    list_coming_frames(planner, &frames);
    if (!frames.count)
        return false;
    planner->candidates.count = 0;
    add_unseen_candidates(planner);
    size_t unseen = planner->candidates.count;
    bool is_any_coming = false;
    while (frames.count && planner->candidates.count < unseen + MOST_USUAL) {
        uint32_t *frame =
            &frames.items[random_below(&planner->schedule->study->random, frames.count)];
        uint64_t rank = planner->candidates.count - unseen;
        is_any_coming |=
            add_candidate(planner, *frame, (unseen ? gap_ticks / 2 : 0) + rank * RANK_TICKS);
        *frame = vec_pop(&frames);
    }
    return is_any_coming;
}

static bool run_to_stop(struct planner *planner)
{
    struct schedule *schedule = planner->schedule;
    double tick_ns = study_tick_ns(schedule->study);
    if (!choose_candidates(planner, (uint64_t)((double)schedule->gap / tick_ns)))
        return false;
    uint64_t gap = schedule->gap / 2 + random_below(&schedule->study->random, schedule->gap);
    gap = schedule->stops.count ? gap : MIN(WARM_UP_GAPS * schedule->gap, LONGEST_WARM_UP);
    planner->replayer.state->gap = (uint64_t)((double)gap / tick_ns);
    uint64_t start = clock_now();
    if (!replayer_run(&planner->replayer, start + gap + longest_gap(planner)))
        return false;
    schedule->native_time += clock_now() - start;
    return true;
}

// Gives false if the replayer has ended, and otherwise any obstacle that cut the trace short.
static bool trace_window(struct planner *planner, const char **obstacle)
{
    window_trace_reset(&planner->trace);
    block_tracer_begin(&planner->tracer);
    for (;;) {
        block_tracer_read(&planner->tracer, window_trace_add, &planner->trace);
        *obstacle = planner->trace.problem;
        if (planner->trace.limit && !planner->tracer.is_midway)
            break;
        const char *own = block_tracer_go_on(&planner->tracer);
        if (own) {
            *obstacle = planner->trace.limit ? *obstacle : own;
            break;
        }
        if (!replayer_run(&planner->replayer, planner->deadline))
            return false;
    }
    block_tracer_end(&planner->tracer);
    return true;
}

static uint32_t count_hits(const struct planner *planner, uint32_t hook, size_t from, size_t to)
{
    uint32_t site = planner->schedule->hooks.list.items[hook].site;
    uint32_t count = 0;
    for (size_t i = from; i < to; i++)
        count += planner->trace.events.items[i].step->site == site;
    return count;
}

// What the instruction at which a window ends must be like.
struct end_rule {
    uint32_t most_hits;  // each costs time, unless the hook is the stop's own
    uint8_t least_bytes; // a patch over several is wrong if an unknown jump leads between them
};

static const struct end_rule end_rules[] = {
    // from best to worst
    { SELDOM_HITS, REPLAY_PATCH_BYTES },
    { SELDOM_HITS, 1 },
    { 0, 0 }, // only the stop's own
    { UINT32_MAX, 1 },
};

// The last position from `low` to `high` that keeps to the rule and can be hooked, or 0.
static uint32_t find_end(struct planner *planner, uint32_t low, uint32_t high, struct end_rule rule,
                         struct replay_stop *stop)
{
    uint32_t own_site = planner->schedule->hooks.list.items[stop->hook].site;
    for (uint32_t position = high; position >= low; position--) {
        const struct step *step = planner->trace.events.items[position].step;
        if (step->site != own_site &&
            (planner->hits.items[step->site] > rule.most_hits || step->length < rule.least_bytes))
            continue;
        uint32_t hook = hooks_at(&planner->schedule->hooks, &planner->replayer, step->address);
        if (hook != NO_HOOK) {
            stop->end_hook = hook;
            stop->end_hits = count_hits(planner, hook, 1, position + 1);
            return position;
        }
    }
    return 0;
}

// Gives the window's length, or 0.
static uint32_t choose_end(struct planner *planner, uint32_t longest, struct replay_stop *stop)
{
    const struct trace_event *events = planner->trace.events.items;
    vec_resize(&planner->hits, planner->schedule->study->sites.count);
    for (uint32_t i = 0; i <= longest; i++)
        planner->hits.items[events[i].step->site]++;
    uint32_t shortest = MAX(MAX(longest / 2, 1), planner->trace.string_end);
    uint32_t length = 0;
    for (size_t i = 0; !length && i < ARRAY_SIZE(end_rules); i++)
        length = find_end(planner, shortest, longest, end_rules[i], stop);
    for (uint32_t i = 0; i <= longest; i++)
        planner->hits.items[events[i].step->site] = 0;
    return length;
}

static void add_window(struct planner *planner, uint32_t length, struct replay_stop *stop)
{
    struct schedule *schedule = planner->schedule;
    struct replay_study *study = schedule->study;
    struct window *window = vec_push(&study->windows, (struct window){ .phase = schedule->phase });
    window_trace_describe(&planner->trace, length, window);
    window->hook = stop->hook;
    window->hook_hits = count_hits(planner, stop->hook, 0, length);
    window->can_learn_end = stop->end_hits <= SELDOM_HITS;
    stop->has_busy_hook = MAX(window->hook_hits, stop->end_hits) > SELDOM_HITS;
    stop->first_line = schedule->line_count;
    stop->data_lines = (uint32_t)window->lines.count;
    stop->code_lines = (uint32_t)window->code_lines.count;
    stop->first_saved = schedule->saved_count;
    schedule->line_count += stop->data_lines + stop->code_lines;
    vec_foreach (line, &window->lines)
        schedule->saved_count += line->address & REPLAY_LINE_WRITTEN;
    vec_foreach (part, &window->parts) {
        struct function_search *search = study_search(study, schedule->phase, part->function);
        if (search)
            search->windows++;
    }
}

static void note_failure(struct planner *planner, uint32_t hook, const char *obstacle)
{
    struct replay_study *study = planner->schedule->study;
    uint32_t function = study->sites.items[planner->schedule->hooks.list.items[hook].site].value;
    struct function_search *search = study_search(study, planner->schedule->phase, function);
    if (!search)
        return;
    search->failures++;
    study->problems.items[function].obstacle = obstacle ?: "no place was found at which to stop it";
}

static bool add_stop(struct planner *planner)
{
    const struct replay_state *state = planner->replayer.state;
    const struct window_trace *trace = &planner->trace;
    if (state->fired >= planner->schedule->hooks.list.count) // the program wrote over it
        return false;
    struct replay_stop stop = {
        .hits = state->hooks[state->fired].hits +
                count_hits(planner, state->fired, planner->overshoot, trace->events.count),
        .hook = state->fired,
        .end_hook = state->fired,
        .signature = state->signature,
    };
    const char *obstacle;
    if (!trace_window(planner, &obstacle))
        return false;
    uint32_t count = (uint32_t)trace->events.count;
    uint32_t longest = count ? MIN(trace->limit ?: count, count - 1) : 0;
    bool is_long_enough = longest >= (obstacle ? SHORTEST_CUT_WINDOW : 1);
    uint32_t length = is_long_enough ? choose_end(planner, longest, &stop) : 0;
    if (length)
        add_window(planner, length, &stop);
    else
        note_failure(planner, stop.hook, obstacle);
    planner->overshoot = length + 1;
    vec_push(&planner->schedule->stops, stop);
    return true;
}

static bool has_room(const struct schedule *schedule)
{
    return schedule->stops.count < REPLAY_MAX_STOPS &&
           schedule->line_count + TRACE_MOST_LINES <= REPLAY_MAX_LINES &&
           schedule->saved_count + TRACE_MOST_LINES <= REPLAY_MAX_SAVED;
}

struct error *schedule_make(struct schedule *schedule, uint64_t deadline)
{
    AUTO(planner_deinit)
    struct planner planner = { .schedule = schedule, .deadline = deadline };
    TRY(replayer_open(&planner.replayer, &schedule->setting));
    replayer_start(&planner.replayer, REPLAY_PLANNER);
    schedule->code.trial = planner.replayer.trial;
    block_tracer_init(&planner.tracer, &schedule->code, &planner.replayer);
    window_trace_init(&planner.trace, &planner.replayer,
                      MAX(schedule->study->predictor.capacity, PREDICTOR_LEAST_CAPACITY));
    while (has_room(schedule) && study_demand(schedule->study, schedule->phase) > 0 &&
           run_to_stop(&planner) && add_stop(&planner))
        continue;
    schedule->is_cut_short = longest_gap(&planner) < LOOK_BACK;
    trial_list_written(planner.replayer.trial, &schedule->written);
    if (planner.replayer.outcome.state != TRIAL_RUNNING) {
        AUTO_FREE char *text = trial_outcome_text(planner.replayer.outcome);
        schedule->ending =
            arena_printf(&schedule->study->arena, "its copy could not go on: %s", text);
    }
    return NULL;
}
