#include "workflow/snapshot_schedule.h"

#include <poll.h>

#include "base/clock.h"
#include "catalog/maps/spaces.h"
#include "snapshot/phases.h"
#include "snapshot/take.h"
#include "target/headroom.h"
#include "target/trace_hazard.h"

#define MOST_KEPT 4
#define LOOK_INTERVAL (25 * NS_PER_MS)
#define LONGEST_LOOK_INTERVAL (250 * NS_PER_MS)
#define RETRY_INTERVAL (3 * NS_PER_MS)
#define REST_INTERVAL NS_PER_S
#define PREFLIGHT_LIFE (100 * NS_PER_MS)
#define CHOOSY_TRIES 8
#define MOST_TRIES 40

// A phase is judged by this much of the past, once it has had this much CPU time.
#define PHASE_SPAN (100 * NS_PER_MS)
#define LEAST_PHASE_TIME (60 * NS_PER_MS)

// The pauses may add up to this much, and this share of the time so far.
#define FREE_PAUSE (100 * NS_PER_MS)
#define PAUSE_SHARE 0.05
#define NOTABLE_PAUSE_SHARE 0.10
#define MAIN_SHARE 0.33

// First guesses at a pause, until one has been timed.
#define FIXED_COST (3 * NS_PER_MS)
#define USUAL_NS_PER_BYTE 0.6

// A process that takes memory faster than this, in bytes a second, is probably setting up. It is
// given so many times as long as its snapshot would take.
#define SETUP_GROWTH 40e6
#define SETUP_PATIENCE 5
#define SHORTEST_SETUP (200 * NS_PER_MS)
#define LONGEST_SETUP (10 * NS_PER_S)

#define MEMORY_CHECK_INTERVAL (100 * NS_PER_MS)
#define LEAST_HEADROOM (48 * MIB)

MAP_TYPE(refused_set, pid_t, bool);

struct memory_use {
    pid_t pid;
    uint64_t bytes;
    uint64_t time;
    uint64_t growing_since;
};

struct snapshot_scheduler {
    struct watch *watch;
    struct sampler *sampler;
    struct feed *feed;
    struct tracer *tracer;
    struct spaces *spaces;
    struct trace_hazard_cache trace_hazards;
    struct phases phases;
    struct phase phase; // that is being considered
    struct snapshot_list snapshots;
    struct refused_set refused;
    struct memory_use last_use;
    bool has_given_up; // for a while, at least once
    bool is_done_with_repeats;
    unsigned taken;
    unsigned tries; // at this phase
    uint64_t next_memory_check;
    enum take_state state;
    uint64_t state_time; // when that began
    uint64_t pause_time; // held, or left out of the profile
    uint64_t longest_pause;
    struct meter left_out; // the program's CPU time meanwhile
    struct preflight preflight;
    struct pid_vec cleared_ancestors;
    bool allows_long_pause;
    uint64_t largest_bytes;
    double ns_per_byte;
};

static void on_sample(void *context, const struct raw_sample *sample)
{
    struct snapshot_scheduler *scheduler = context;
    if (sample->has_regs && !sample->is_in_kernel && sample->cpu_time)
        phases_add(&scheduler->phases, (struct recent_sample){ sample->pid, sample->regs.ip,
                                                               sample->time, sample->cpu_time });
}

static void on_stop(void *context UNUSED, const struct thread_stop *stop UNUSED)
{
}

static void on_harm(void *context, const char *message)
{
    struct snapshot_scheduler *scheduler = context;
    feed_note(scheduler->feed, "%s.", message);
}

struct snapshot_scheduler *scheduler_create(struct watch *watch, struct sampler *sampler,
                                            struct feed *feed, bool allows_long_pause)
{
    struct snapshot_scheduler *scheduler = new_object(struct snapshot_scheduler);
    scheduler->watch = watch;
    scheduler->sampler = sampler;
    scheduler->feed = feed;
    scheduler->allows_long_pause = allows_long_pause;
    scheduler->left_out.root = watch->root;
    scheduler->tracer = tracer_create(watch->program ? watch->program->pid : 0,
                                      (struct tracer_client){ on_stop, on_harm, scheduler });
    scheduler->spaces = spaces_create();
    scheduler->ns_per_byte = USUAL_NS_PER_BYTE;
    feed_listen(feed, on_sample, scheduler);
    watch_give_way_at(watch, clock_now() + LEAST_PHASE_TIME);
    return scheduler;
}

void scheduler_destroy(struct snapshot_scheduler *scheduler)
{
    snapshot_list_deinit(&scheduler->snapshots);
    tracer_destroy(scheduler->tracer);
    spaces_destroy(scheduler->spaces);
    trace_hazard_cache_deinit(&scheduler->trace_hazards);
    phases_deinit(&scheduler->phases);
    patch_map_deinit(&scheduler->phase.patches);
    refused_set_deinit(&scheduler->refused);
    meter_deinit(&scheduler->left_out);
    preflight_deinit(&scheduler->preflight);
    vec_deinit(&scheduler->cleared_ancestors);
    free(scheduler);
}

static void drop(struct snapshot_scheduler *scheduler, size_t index)
{
    struct snapshot_list *list = &scheduler->snapshots;
    snapshot_destroy(list->items[index]);
    phases_uncover(&scheduler->phases, index);
    for (list->count--; index < list->count; index++)
        list->items[index] = list->items[index + 1];
}

static void give_way_to_program(struct snapshot_scheduler *scheduler, uint64_t now)
{
    if (now < scheduler->next_memory_check)
        return;
    scheduler->next_memory_check = now + MEMORY_CHECK_INTERVAL;
    for (size_t i = scheduler->snapshots.count; i--;) {
        const struct snapshot *snapshot = scheduler->snapshots.items[i];
        if (snapshot_is_alive(snapshot) &&
            headroom_of(snapshot->pid) > LEAST_HEADROOM + snapshot->resident_bytes / 2)
            continue;
        feed_note(scheduler->feed,
                  "A snapshot was given up, as memory ran short or it was killed.");
        drop(scheduler, i);
    }
}

static double estimate_cost(const struct snapshot_scheduler *scheduler)
{
    return FIXED_COST + scheduler->ns_per_byte * (double)scheduler->last_use.bytes;
}

// Also reads how much memory it has. One that has long been growing at a rate which keeps a
// snapshot cheap is at its real work, as a compiler is.
static bool is_setting_up(struct snapshot_scheduler *scheduler, uint64_t now)
{
    struct memory_use last = scheduler->last_use;
    struct memory_use *use = &scheduler->last_use;
    *use = (struct memory_use){ scheduler->phase.pid, .time = now, .growing_since = now };
    procfs_status_field(use->pid, 0, "RssAnon", 10, &use->bytes);
    use->bytes *= KIB;
    if (last.pid != use->pid || now - last.time > LONGEST_LOOK_INTERVAL)
        return true;
    double growth = ((double)use->bytes - (double)last.bytes) / ns_to_seconds(now - last.time);
    if (growth <= SETUP_GROWTH)
        return false;
    use->growing_since = last.growing_since;
    double patience = MAX(SETUP_PATIENCE * estimate_cost(scheduler), SHORTEST_SETUP);
    return (double)(now - use->growing_since) < MIN(patience, LONGEST_SETUP);
}

static bool is_within_allowance(const struct snapshot_scheduler *scheduler, uint64_t now)
{
    double allowance = FREE_PAUSE + PAUSE_SHARE * (double)(now - scheduler->watch->start_time);
    return (double)scheduler->pause_time + estimate_cost(scheduler) <= allowance;
}

// Beyond the allowance, only code that has had much of the time gets a snapshot.
static bool is_new_code_worth_cost(const struct snapshot_scheduler *scheduler, uint64_t now)
{
    uint64_t new_time = scheduler->phase.new_time;
    uint64_t worth;
    phases_least_worthy(&scheduler->phases, scheduler->snapshots.count, &worth);
    if (new_time < LEAST_PHASE_TIME ||
        (scheduler->snapshots.count == MOST_KEPT && new_time < 2 * worth))
        return false;
    return is_within_allowance(scheduler, now) ||
           ((double)new_time > MAIN_SHARE * (double)scheduler->phases.total_time &&
            (double)new_time > estimate_cost(scheduler) / 2);
}

static bool is_due(struct snapshot_scheduler *scheduler, uint64_t now)
{
    struct phase *phase = &scheduler->phase;
    patch_map_deinit(&phase->patches);
    uint64_t span = MAX(PHASE_SPAN, 32 * scheduler->phases.recent[0].cpu_time);
    if (!scheduler->watch->timetable.is_on || !phases_look(&scheduler->phases, now - span, phase) ||
        refused_set_find(&scheduler->refused, phase->pid) ||
        (!scheduler->tries && is_setting_up(scheduler, now)))
        return false;
    return is_new_code_worth_cost(scheduler, now) ||
           (phase->is_stale && !scheduler->is_done_with_repeats &&
            is_within_allowance(scheduler, now));
}

static bool is_wanted(void *context, uint64_t ip)
{
    const struct snapshot_scheduler *scheduler = context;
    return scheduler->tries > CHOOSY_TRIES ||
           phase_holds(&scheduler->phases, &scheduler->phase, ip);
}

static void on_made(void *context, pid_t pid)
{
    struct snapshot_scheduler *scheduler = context;
    watch_disown(scheduler->watch, pid);
}

static void keep_up(struct snapshot_scheduler *scheduler)
{
    if (scheduler->sampler->type->keep_up)
        scheduler->sampler->type->keep_up(scheduler->sampler);
}

static void set_sampling(struct snapshot_scheduler *scheduler, bool is_on)
{
    (is_on ? meter_count : meter_skip)(&scheduler->left_out);
    scheduler->sampler->type->set_collecting(scheduler->sampler, is_on);
}

static void count_pause(struct snapshot_scheduler *scheduler)
{
    uint64_t now = scheduler->watch->end_time ?: clock_now();
    uint64_t length = now - MIN(now, scheduler->state_time);
    if (scheduler->state != TAKE_RUNS)
        scheduler->pause_time += length;
    if (scheduler->state == TAKE_HELD)
        scheduler->longest_pause = MAX(scheduler->longest_pause, length);
    scheduler->state_time = now;
}

// This takes long only if a stop cut a transfer short, which must then be seen to its end.
static void release_threads(struct snapshot_scheduler *scheduler)
{
    for (tracer_handle_stops(scheduler->tracer); !tracer_is_idle(scheduler->tracer);
         tracer_handle_stops(scheduler->tracer)) {
        poll(&(struct pollfd){ scheduler->watch->fd, POLLIN, 0 }, 1, 1);
        watch_check(scheduler->watch);
        keep_up(scheduler);
        if (watch_end_requests(scheduler->watch) > 1)
            tracer_release_all(scheduler->tracer);
    }
}

static void set_state(void *context, enum take_state state)
{
    struct snapshot_scheduler *scheduler = context;
    struct sampler *sampler = scheduler->sampler;
    bool was_sampled = scheduler->state != TAKE_RUNS_UNSAMPLED;
    bool is_sampled = state != TAKE_RUNS_UNSAMPLED;
    if (was_sampled && !is_sampled)
        set_sampling(scheduler, false);
    if (state != TAKE_HELD)
        release_threads(scheduler);
    count_pause(scheduler);
    if (is_sampled && !was_sampled)
        set_sampling(scheduler, true);
    if (is_sampled)
        sampler->type->count_waits(sampler, state == TAKE_RUNS);
    scheduler->state = state;
}

static bool keep_going(void *context)
{
    struct snapshot_scheduler *scheduler = context;
    watch_check(scheduler->watch);
    keep_up(scheduler);
    return !watch_end_requests(scheduler->watch) && !watch_must_stop(scheduler->watch);
}

// A process that may be traced by its ancestor must not be found taken.
static struct error *check_trace_hazards(struct snapshot_scheduler *scheduler, pid_t pid)
{
    const char *reason =
        trace_hazard_in_family(&scheduler->trace_hazards, pid, scheduler->watch->root);
    return reason ? error_new("%s", reason) : NULL;
}

static bool has_snapshot_of(const struct snapshot_scheduler *scheduler, pid_t pid)
{
    vec_foreach (snapshot, &scheduler->snapshots) {
        if ((*snapshot)->origin == pid)
            return true;
    }
    return false;
}

static void refuse(struct snapshot_scheduler *scheduler, pid_t pid, const char *reason)
{
    if (!scheduler->phase.new_time) { // its code has a snapshot, so nothing is missed
        scheduler->is_done_with_repeats = true;
        return;
    }
    refused_set_get(&scheduler->refused, pid, NULL);
    struct task_stat stat;
    if (procfs_stat(pid, 0, &stat) && stat.state != 'Z')
        feed_note(
            scheduler->feed,
            has_snapshot_of(scheduler, pid)
                ? "A later phase of %s got no snapshot: %s."
                : "No snapshot was taken of %s, so its loops are modelled, and neither timed nor "
                  "simulated: %s.",
            stat.name, reason);
}

static void keep(struct snapshot_scheduler *scheduler, struct snapshot *snapshot, uint64_t start,
                 uint64_t earlier_pauses)
{
    snapshot->time = start - scheduler->watch->start_time;
    snapshot->pause = scheduler->pause_time - earlier_pauses;
    scheduler->taken++;
    scheduler->largest_bytes = MAX(scheduler->largest_bytes, snapshot->resident_bytes);
    if (snapshot->resident_bytes > 32 * MIB)
        scheduler->ns_per_byte = (double)snapshot->pause / (double)snapshot->resident_bytes;
    vec_push(&scheduler->snapshots, snapshot);
    phases_cover(&scheduler->phases, &scheduler->phase);
    uint64_t worth;
    if (scheduler->snapshots.count > MOST_KEPT)
        drop(scheduler, phases_least_worthy(&scheduler->phases, MOST_KEPT, &worth));
}

// A preflight takes a while, so one serves several tries.
static struct error *prepare(struct snapshot_scheduler *scheduler, pid_t pid)
{
    TRY(check_trace_hazards(scheduler, pid));
    if (scheduler->sampler->type->let_go)
        scheduler->sampler->type->let_go(scheduler->sampler);
    struct preflight *preflight = &scheduler->preflight;
    if (preflight->pid == pid && clock_now() - preflight->time < PREFLIGHT_LIFE)
        return NULL;
    preflight_deinit(preflight);
    return preflight_init(preflight, pid, scheduler->allows_long_pause);
}

// Returns false if it is worth trying again at once.
static bool try_to_take(struct snapshot_scheduler *scheduler)
{
    pid_t pid = scheduler->phase.pid;
    struct take_client client = { .is_wanted = is_wanted,
                                  .made = on_made,
                                  .set_state = set_state,
                                  .keep_going = keep_going,
                                  .context = scheduler,
                                  .tracer = scheduler->tracer,
                                  .spaces = scheduler->spaces,
                                  .cleared_ancestors = &scheduler->cleared_ancestors };
    struct snapshot *snapshot = NULL;
    AUTO_PTR(error_destroy) struct error *error = prepare(scheduler, pid);
    uint64_t start = clock_now();
    uint64_t earlier_pauses = scheduler->pause_time;
    if (!error)
        error = snapshot_take(&scheduler->preflight, &client, &snapshot);
    if (error)
        refuse(scheduler, pid, error->message);
    else if (snapshot)
        keep(scheduler, snapshot, start, earlier_pauses);
    return error || snapshot;
}

void scheduler_attend(struct snapshot_scheduler *scheduler)
{
    struct watch *watch = scheduler->watch;
    uint64_t now = clock_now();
    if (watch->end_time || now < watch->give_way_time)
        return;
    watch_give_way_at(watch, TIMETABLE_NEVER);
    give_way_to_program(scheduler, now);
    bool has_missed = !watch_must_stop(watch) && is_due(scheduler, now) && !try_to_take(scheduler);
    scheduler->tries = has_missed ? scheduler->tries + 1 : 0;
    uint64_t pause = has_missed ? RETRY_INTERVAL : LOOK_INTERVAL;
    if (scheduler->tries == MOST_TRIES) {
        scheduler->has_given_up = true;
        scheduler->tries = 0;
        pause = REST_INTERVAL;
    }
    watch_give_way_at(watch, clock_now() + pause);
}

void scheduler_finish(struct snapshot_scheduler *scheduler)
{
    feed_listen(scheduler->feed, NULL, NULL);
    watch_discount(scheduler->watch, scheduler->left_out.sum);
    if (scheduler->has_given_up && !scheduler->taken)
        feed_note(scheduler->feed,
                  "No snapshot was taken, so loops are modelled, and neither timed nor simulated: "
                  "the threads could not be stopped together in their own code.");
    uint64_t elapsed = scheduler->watch->end_time - scheduler->watch->start_time;
    double share = (double)scheduler->pause_time / (double)(elapsed - scheduler->pause_time);
    if (share > NOTABLE_PAUSE_SHARE && scheduler->pause_time > FREE_PAUSE)
        feed_note(scheduler->feed,
                  "Snapshots of %zu MiB cost the program %.2f s, in pauses of at most %.0f ms, "
                  "which made it take %.0f%% longer. The profile leaves that out. --no-snapshots "
                  "does without them.",
                  scheduler->largest_bytes / MIB, ns_to_seconds(scheduler->pause_time),
                  1e3 * ns_to_seconds(scheduler->longest_pause), 100 * share);
}

const struct snapshot_list *scheduler_snapshots(const struct snapshot_scheduler *scheduler)
{
    return &scheduler->snapshots;
}

void scheduler_discount(const struct snapshot_scheduler *scheduler, struct run_recording *recording)
{
    int64_t pause = MIN((int64_t)scheduler->pause_time, recording->elapsed);
    recording->snapshots = scheduler->taken;
    recording->snapshot_time = pause;
    recording->elapsed -= pause;
    if (recording->other_time != RUN_UNKNOWN)
        recording->other_time = MAX(recording->other_time - pause, 0);
}
