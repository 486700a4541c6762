#include "collect/snapshot/keeper.h"

#include <poll.h>

#include "base/clock.h"
#include "collect/sample/spaces.h"
#include "collect/snapshot/phases.h"
#include "collect/snapshot/take.h"
#include "target/aversion.h"
#include "target/headroom.h"

#define MOST_KEPT 4
#define LOOK_INTERVAL (25 * NS_PER_MS)
#define RETRY_INTERVAL (3 * NS_PER_MS)
#define REST_INTERVAL NS_PER_S
#define CHOOSY_TRIES 8
#define MOST_TRIES 40

// A phase is judged by this much of the past, once it has had this much CPU time.
#define PHASE_SPAN (100 * NS_PER_MS)
#define LEAST_PHASE_TIME (60 * NS_PER_MS)
#define LEAST_NEW_SHARE 0.6

// The pauses may add up to this much, and this share of the time so far.
#define FREE_PAUSE (100 * NS_PER_MS)
#define PAUSE_SHARE 0.05
#define NOTABLE_PAUSE_SHARE 0.10

// First guesses at a pause, until one has been timed.
#define FIXED_COST (3 * NS_PER_MS)
#define USUAL_NS_PER_BYTE 0.6

// A process that takes memory faster than this, in bytes a second, is probably setting up.
#define SETUP_GROWTH 40e6
#define LONGEST_SETUP (5 * NS_PER_S)

#define MEMORY_CHECK_INTERVAL (100 * NS_PER_MS)
#define LEAST_HEADROOM (48 * MIB)

MAP_TYPE(refused_set, pid_t, bool);

struct memory_use {
    pid_t pid;
    uint64_t bytes;
    uint64_t time;
};

struct keeper {
    struct watch *watch;
    struct sampler *sampler;
    struct feed *feed;
    struct tracer *tracer;
    struct spaces *spaces;
    struct aversion_cache aversions;
    struct phases phases;
    struct phase phase; // that is being considered
    struct snapshot_list snapshots;
    struct refused_set refused;
    struct memory_use last_use;
    bool has_given_up; // for a while, at least once
    unsigned taken;
    unsigned tries; // at this phase
    uint64_t next_memory_check;
    uint64_t pause_time;
    uint64_t largest_bytes;
    double ns_per_byte;
};

static void on_sample(void *context, const struct raw_sample *sample)
{
    struct keeper *keeper = context;
    if (sample->has_regs && !sample->is_in_kernel && sample->cpu_time)
        phases_add(&keeper->phases, (struct recent_sample){ sample->pid, sample->regs.ip,
                                                            sample->time, sample->cpu_time });
}

static void on_stop(void *context UNUSED, const struct thread_stop *stop UNUSED)
{
}

static void on_harm(void *context, const char *message)
{
    struct keeper *keeper = context;
    feed_note(keeper->feed, "%s.", message);
}

struct keeper *keeper_create(struct watch *watch, struct sampler *sampler, struct feed *feed)
{
    struct keeper *keeper = new_object(struct keeper);
    keeper->watch = watch;
    keeper->sampler = sampler;
    keeper->feed = feed;
    keeper->tracer = tracer_create(watch->program ? watch->program->pid : 0,
                                   (struct tracer_client){ on_stop, on_harm, keeper });
    keeper->spaces = spaces_create();
    keeper->ns_per_byte = USUAL_NS_PER_BYTE;
    feed_listen(feed, on_sample, keeper);
    watch_set_errand(watch, clock_now() + LEAST_PHASE_TIME);
    return keeper;
}

void keeper_destroy(struct keeper *keeper)
{
    snapshot_list_deinit(&keeper->snapshots);
    tracer_destroy(keeper->tracer);
    spaces_destroy(keeper->spaces);
    aversion_cache_deinit(&keeper->aversions);
    phases_deinit(&keeper->phases);
    vec_deinit(&keeper->phase.addresses);
    refused_set_deinit(&keeper->refused);
    free(keeper);
}

static void drop(struct keeper *keeper, size_t index)
{
    struct snapshot_list *list = &keeper->snapshots;
    snapshot_destroy(list->items[index]);
    for (list->count--; index < list->count; index++)
        list->items[index] = list->items[index + 1];
}

static size_t least_worthy(const struct keeper *keeper, uint64_t *worth)
{
    size_t least = 0;
    *worth = UINT64_MAX;
    for (size_t i = 0; i < keeper->snapshots.count; i++) {
        uint64_t own = phases_worth(&keeper->phases, keeper->snapshots.items[i]);
        if (own < *worth) {
            *worth = own;
            least = i;
        }
    }
    return least;
}

static void give_way_to_program(struct keeper *keeper, uint64_t now)
{
    if (now < keeper->next_memory_check)
        return;
    keeper->next_memory_check = now + MEMORY_CHECK_INTERVAL;
    for (size_t i = keeper->snapshots.count; i--;) {
        const struct snapshot *snapshot = keeper->snapshots.items[i];
        if (snapshot_is_alive(snapshot) &&
            headroom_of(snapshot->pid) > LEAST_HEADROOM + snapshot->resident_bytes / 2)
            continue;
        feed_note(keeper->feed, "A snapshot was given up, as memory ran short or it was killed.");
        drop(keeper, i);
    }
}

// Also reads how much memory it has.
static bool is_setting_up(struct keeper *keeper, uint64_t now)
{
    struct memory_use last = keeper->last_use;
    struct memory_use use = { .pid = keeper->phase.pid, .time = now };
    procfs_status_field(use.pid, 0, "RssAnon", 10, &use.bytes);
    use.bytes *= KIB;
    keeper->last_use = use;
    if (last.pid != use.pid || now - last.time > PHASE_SPAN)
        return true;
    double growth = ((double)use.bytes - (double)last.bytes) / ns_to_seconds(now - last.time);
    uint64_t patience = use.bytes < 64 * MIB ? 4 * LEAST_PHASE_TIME : LONGEST_SETUP;
    return growth > SETUP_GROWTH && keeper->phase.new_time < patience;
}

// Beyond the allowance, only code that has had most of the time gets a snapshot.
static bool is_worth_cost(const struct keeper *keeper, uint64_t now)
{
    uint64_t new_time = keeper->phase.new_time;
    uint64_t worth;
    least_worthy(keeper, &worth);
    if (keeper->snapshots.count == MOST_KEPT && new_time < 2 * worth)
        return false;
    double cost = FIXED_COST + keeper->ns_per_byte * (double)keeper->last_use.bytes;
    double allowance = FREE_PAUSE + PAUSE_SHARE * (double)(now - keeper->watch->start_time);
    return (double)keeper->pause_time + cost <= allowance ||
           (2 * new_time > keeper->phases.total_time && (double)new_time > cost / 2);
}

static bool is_due(struct keeper *keeper, uint64_t now)
{
    struct phase *phase = &keeper->phase;
    vec_deinit(&phase->addresses);
    uint64_t span = MAX(PHASE_SPAN, 32 * keeper->phases.recent[0].cpu_time);
    if (!keeper->watch->timetable.is_on ||
        !phases_current(&keeper->phases, &keeper->snapshots, now - span, phase) ||
        refused_set_find(&keeper->refused, phase->pid))
        return false;
    return (keeper->tries || !is_setting_up(keeper, now)) && phase->new_share >= LEAST_NEW_SHARE &&
           phase->new_time >= LEAST_PHASE_TIME && is_worth_cost(keeper, now);
}

static bool is_wanted(void *context, uint64_t ip)
{
    const struct keeper *keeper = context;
    return keeper->tries > CHOOSY_TRIES ||
           (phases_are_near(&keeper->phase.addresses, ip) &&
            !phases_cover(&keeper->snapshots, keeper->phase.pid, ip));
}

static void on_made(void *context, pid_t pid)
{
    struct keeper *keeper = context;
    watch_disown(keeper->watch, pid);
    keeper->sampler->type->count_waits(keeper->sampler, false);
}

static void keep_up(void *context)
{
    struct keeper *keeper = context;
    if (keeper->sampler->type->keep_up)
        keeper->sampler->type->keep_up(keeper->sampler);
}

// This takes long only if a stop cut a transfer short, which must then be seen to its end.
static void release_threads(struct keeper *keeper)
{
    for (tracer_handle_stops(keeper->tracer); !tracer_is_idle(keeper->tracer);
         tracer_handle_stops(keeper->tracer)) {
        poll(&(struct pollfd){ keeper->watch->fd, POLLIN, 0 }, 1, 1);
        watch_check(keeper->watch);
        keep_up(keeper);
        if (watch_end_requests(keeper->watch) > 1)
            tracer_release_all(keeper->tracer);
    }
}

// A process that may be traced by its ancestor must not be found taken.
static struct error *check_aversions(struct keeper *keeper, pid_t pid)
{
    const char *reason = aversion_in_family(&keeper->aversions, pid, keeper->watch->root);
    return reason ? error_new("%s", reason) : NULL;
}

static bool has_snapshot_of(const struct keeper *keeper, pid_t pid)
{
    vec_foreach (snapshot, &keeper->snapshots) {
        if ((*snapshot)->origin == pid)
            return true;
    }
    return false;
}

static void refuse(struct keeper *keeper, pid_t pid, const char *reason)
{
    refused_set_get(&keeper->refused, pid, NULL);
    struct task_stat stat;
    if (procfs_stat(pid, 0, &stat) && stat.state != 'Z')
        feed_note(
            keeper->feed,
            has_snapshot_of(keeper, pid)
                ? "A later phase of %s got no snapshot: %s."
                : "No snapshot was taken of %s, so its loops are modelled, and neither timed nor "
                  "simulated: %s.",
            stat.name, reason);
}

static void keep(struct keeper *keeper, struct snapshot *snapshot, uint64_t start)
{
    snapshot->time = start - keeper->watch->start_time;
    snapshot->pause = clock_now() - start;
    keeper->taken++;
    keeper->largest_bytes = MAX(keeper->largest_bytes, snapshot->resident_bytes);
    if (snapshot->resident_bytes > 32 * MIB)
        keeper->ns_per_byte = (double)snapshot->pause / (double)snapshot->resident_bytes;
    snapshot->recent = keeper->phase.addresses;
    keeper->phase.addresses = (struct u64_vec){ 0 };
    snapshot_find_code(snapshot, keeper->spaces);
    uint64_t worth;
    if (keeper->snapshots.count == MOST_KEPT)
        drop(keeper, least_worthy(keeper, &worth));
    vec_push(&keeper->snapshots, snapshot);
}

// Returns false if it is worth trying again at once.
static bool try_to_take(struct keeper *keeper)
{
    pid_t pid = keeper->phase.pid;
    struct take_client client = { is_wanted, on_made, keep_up, keeper };
    struct snapshot *snapshot = NULL;
    AUTO_PTR(error_destroy) struct error *error = check_aversions(keeper, pid);
    if (keeper->sampler->type->let_go)
        keeper->sampler->type->let_go(keeper->sampler);
    uint64_t start = clock_now();
    if (!error)
        error = snapshot_take(pid, keeper->tracer, &client, &snapshot);
    release_threads(keeper);
    keeper->sampler->type->count_waits(keeper->sampler, true);
    if (error || snapshot)
        keeper->pause_time += clock_now() - start;
    if (error)
        refuse(keeper, pid, error->message);
    else if (snapshot)
        keep(keeper, snapshot, start);
    return error || snapshot;
}

void keeper_attend(struct keeper *keeper)
{
    struct watch *watch = keeper->watch;
    uint64_t now = clock_now();
    if (watch->end_time || now < watch->errand_time)
        return;
    watch_set_errand(watch, TIMETABLE_NEVER);
    give_way_to_program(keeper, now);
    bool has_missed = !watch_must_stop(watch) && is_due(keeper, now) && !try_to_take(keeper);
    keeper->tries = has_missed ? keeper->tries + 1 : 0;
    uint64_t pause = has_missed ? RETRY_INTERVAL : LOOK_INTERVAL;
    if (keeper->tries == MOST_TRIES) {
        keeper->has_given_up = true;
        keeper->tries = 0;
        pause = REST_INTERVAL;
    }
    watch_set_errand(watch, clock_now() + pause);
}

void keeper_finish(struct keeper *keeper)
{
    feed_listen(keeper->feed, NULL, NULL);
    if (keeper->has_given_up && !keeper->taken)
        feed_note(keeper->feed,
                  "No snapshot was taken, so loops are modelled, and neither timed nor simulated: "
                  "the threads could not be stopped together in their own code.");
    uint64_t elapsed = keeper->watch->end_time - keeper->watch->start_time;
    double share = (double)keeper->pause_time / (double)(elapsed - keeper->pause_time);
    if (share > NOTABLE_PAUSE_SHARE && keeper->pause_time > FREE_PAUSE)
        feed_note(keeper->feed,
                  "Snapshots of %zu MiB held the program for %.2f s, which made it take %.0f%% "
                  "longer. The profile leaves that out. --no-snapshots does without them.",
                  keeper->largest_bytes / MIB, ns_to_seconds(keeper->pause_time), 100 * share);
}

const struct snapshot_list *keeper_snapshots(const struct keeper *keeper)
{
    return &keeper->snapshots;
}

void keeper_discount(const struct keeper *keeper, struct run_recording *recording)
{
    int64_t pause = MIN((int64_t)keeper->pause_time, recording->elapsed);
    recording->snapshots = keeper->taken;
    recording->snapshot_time = pause;
    recording->elapsed -= pause;
    if (recording->other_time != RUN_UNKNOWN)
        recording->other_time = MAX(recording->other_time - pause, 0);
}
