#include "collect/sample/perf/peeks.h"

#include <errno.h>

#include "base/clock.h"
#include "base/random.h"
#include "collect/sample/kernel_entry.h"
#include "collect/sample/release.h"
#include "target/aversion.h"
#include "target/memory.h"
#include "target/procfs.h"
#include "target/seize.h"
#include "target/strays.h"
#include "target/tracee.h"

#define INTERVAL (5 * NS_PER_MS)
#define MOST_STOPS_IN_ROUND 8

// A thread is worth stopping while it gains this much kernel time within each window.
#define WINDOW (200 * NS_PER_MS)
#define LEAST_KERNEL_TIME (20 * NS_PER_MS)
#define REVIEW_INTERVAL (20 * NS_PER_MS)
#define MOST_REVIEWS_IN_ROUND 16

struct candidate {
    pid_t pid;
    uint64_t review_time;
    uint64_t window_start;
    uint64_t kernel_time; // at the start of the window
    uint64_t wanted_until;
    uint64_t spared_until;
};

MAP_TYPE(candidate_map, pid_t, struct candidate);

struct peeks {
    struct perf_tasks *tasks;
    struct watch *watch;
    bool is_wanted;
    struct tracer *tracer; // made when first needed
    struct candidate_map candidates;
    struct aversion_cache aversions;
    struct random random;
    size_t turn;
    uint64_t stop_time; // of the last round that asked for a stop
    struct frame_vec frames;
    struct stack_window window;
};

struct peeks *peeks_create(struct perf_tasks *tasks, struct watch *watch, bool is_wanted)
{
    struct peeks *peeks = new_object(struct peeks);
    peeks->tasks = tasks;
    peeks->watch = watch;
    peeks->is_wanted = is_wanted;
    return peeks;
}

void peeks_destroy(struct peeks *peeks)
{
    if (peeks->tracer)
        tracer_destroy(peeks->tracer);
    candidate_map_deinit(&peeks->candidates);
    aversion_cache_deinit(&peeks->aversions);
    vec_deinit(&peeks->frames);
    free(peeks);
}

static void post(struct peeks *peeks, struct address_space *space, struct raw_sample *sample)
{
    stack_window_open(&peeks->window, sample->tid);
    struct unwind_start start = {
        .regs = &sample->regs,
        .known_regs = UNWIND_ALL_REGS,
        .space = space,
        .stack = { stack_window_read, &peeks->window },
    };
    peeks->frames.count = 0;
    sample->is_truncated = !unwind_stack(&start, &peeks->frames);
    sample->frames = peeks->frames.items;
    sample->depth = peeks->frames.count;
    feed_sample(peeks->tasks->feed, sample);
    clocks_add_sample(peeks->tasks->clocks, sample);
}

// A thread that was asleep in its call was using no CPU there.
static void on_stop(void *context, const struct thread_stop *stop)
{
    struct peeks *peeks = context;
    if (!peeks->watch->timetable.is_on || stop->place == STOP_IN_WAIT ||
        !regs_are_64_bit(stop->regs))
        return;
    struct raw_sample sample = {
        .time = clock_now(),
        .pid = stop->pid,
        .tid = stop->tid,
        .cpu = -1,
        .is_in_kernel = true,
        .has_syscall = stop->place != STOP_IN_USER_CODE,
        .syscall = (uint32_t)stop->regs->orig_rax,
        .has_regs = true,
        .regs = regs_to_x86(stop->regs),
    };
    struct address_space *space = spaces_get(peeks->tasks->spaces, stop->pid);
    struct code_place place = space_locate(space, sample.regs.ip);
    if (!sample.has_syscall && !kernel_entry_is_fault(&sample.regs, place.image, place.address))
        return;
    sample.cpu_time = clocks_claim_kernel_time(peeks->tasks->clocks, stop->tid, INTERVAL);
    if (sample.cpu_time)
        post(peeks, space, &sample);
}

static void on_harm(void *context, const char *message)
{
    struct peeks *peeks = context;
    feed_note(peeks->tasks->feed, "%s.", message);
}

static void review(struct peeks *peeks, pid_t tid, struct candidate *candidate, uint64_t now)
{
    struct task_stat stat;
    candidate->review_time = now;
    if (!procfs_stat(candidate->pid, tid, &stat))
        return;
    bool is_heavy =
        candidate->window_start && stat.system_time >= candidate->kernel_time + LEAST_KERNEL_TIME;
    if (is_heavy && !aversion_in_family(&peeks->aversions, candidate->pid, peeks->watch->root))
        candidate->wanted_until = now + WINDOW;
    if (is_heavy || now - candidate->window_start > WINDOW) {
        candidate->window_start = now;
        candidate->kernel_time = stat.system_time;
    }
}

static void review_busy_threads(struct peeks *peeks, uint64_t now)
{
    unsigned reviews = 0;
    vec_foreach (thread, lookout_busy_threads(peeks->tasks->lookout)) {
        struct candidate *candidate = candidate_map_get(&peeks->candidates, thread->tid, NULL);
        candidate->pid = thread->pid;
        if (now - candidate->review_time >= REVIEW_INTERVAL && reviews++ < MOST_REVIEWS_IN_ROUND)
            review(peeks, thread->tid, candidate, now);
    }
    for (size_t i = peeks->candidates.count; i-- > 0;) {
        const struct candidate_map_entry *entry = &peeks->candidates.items[i];
        if (now - entry->value.review_time > 2 * WINDOW)
            candidate_map_remove(&peeks->candidates, entry->key);
    }
}

// A blocked thread is left alone, and so is one that may have become another program.
static bool stop_thread(struct peeks *peeks, pid_t tid, struct candidate *candidate, uint64_t now)
{
    struct task_stat stat;
    if (now >= candidate->wanted_until || now < candidate->spared_until ||
        !procfs_stat(candidate->pid, tid, &stat) || stat.state != 'R' || !stat.code_start ||
        aversion_of(&peeks->aversions, candidate->pid).reason)
        return false;
    if (!peeks->tracer) {
        pid_t child = peeks->watch->program ? peeks->watch->program->pid : 0;
        peeks->is_wanted = succeeded(seize_probe());
        peeks->tracer = tracer_create(child, (struct tracer_client){ on_stop, on_harm, peeks });
    }
    int errnum = peeks->is_wanted ? tracer_interrupt(peeks->tracer, candidate->pid, tid) : EPERM;
    if (errnum == EPERM)
        candidate->spared_until = now + NS_PER_S;
    return !errnum;
}

void peeks_poll(struct peeks *peeks)
{
    const struct watch *watch = peeks->watch;
    uint64_t now = clock_now();
    if (!peeks->is_wanted || !watch->timetable.is_on || watch_must_stop(watch))
        return;
    review_busy_threads(peeks, now);
    // An errand may want the threads for itself.
    if (now - peeks->stop_time < INTERVAL / 2 || watch->errand_time - now < INTERVAL / 2)
        return;
    unsigned stops = 0;
    for (size_t left = peeks->candidates.count; left > 0 && stops < MOST_STOPS_IN_ROUND; left--) {
        peeks->turn = (peeks->turn + 1) % peeks->candidates.count;
        struct candidate_map_entry *entry = &peeks->candidates.items[peeks->turn];
        stops += stop_thread(peeks, entry->key, &entry->value, now);
    }
    if (stops)
        peeks->stop_time = now;
}

bool peeks_attend(struct peeks *peeks)
{
    bool met_job_control = peeks->tracer && tracer_handle_stops(peeks->tracer);
    if (peeks->watch->program)
        strays_release(peeks->watch->program->pid, peeks->tracer);
    return met_job_control;
}

bool peeks_are_idle(const struct peeks *peeks)
{
    return !peeks->tracer || tracer_is_idle(peeks->tracer);
}

// Uneven, so that stops cannot fall in step with a rhythm of the program's.
uint64_t peeks_pause(struct peeks *peeks, uint64_t usual)
{
    if (clock_now() - peeks->stop_time > WINDOW)
        return usual;
    return MIN(usual, INTERVAL / 2 + random_below(&peeks->random, INTERVAL));
}

void peeks_finish(struct peeks *peeks)
{
    if (peeks->tracer)
        release_traced_threads(peeks->watch, peeks->tracer);
}
