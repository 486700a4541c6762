#include "record/perf/kernel_callers.h"

#include "base/clock.h"
#include "record/agent/agents.h"
#include "record/kernel_entry.h"
#include "target/memory.h"
#include "target/procfs.h"
#include "target/seize.h"
#include "target/trace_hazard.h"
#include "target/tracee.h"

#define INTERVAL (5 * NS_PER_MS)

// A thread is worth stopping while it gains this much kernel time within each window.
#define WINDOW (200 * NS_PER_MS)
#define LEAST_KERNEL_TIME (20 * NS_PER_MS)
#define REVIEW_INTERVAL (20 * NS_PER_MS)
#define MOST_REVIEWS_IN_ROUND 16

struct candidate {
    pid_t pid;
    struct task_stat stat; // at the last review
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
    bool is_probed;
    struct agents *agents; // NULL once it has finished
    struct candidate_map candidates;
    struct aversion_cache aversions;
    struct frame_vec frames;
    struct stack_window window;
};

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

static void on_stop(void *context, const struct thread_stop *stop)
{
    struct peeks *peeks = context;
    if (!peeks->watch->timetable.is_on || !regs_are_64_bit(stop->regs))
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

static void on_refusal(void *context, pid_t tid, int errnum UNUSED)
{
    struct peeks *peeks = context;
    struct candidate *candidate = candidate_map_find(&peeks->candidates, tid);
    if (candidate)
        candidate->spared_until = clock_now() + NS_PER_S;
}

struct peeks *peeks_create(struct perf_tasks *tasks, struct watch *watch, bool is_wanted)
{
    struct peeks *peeks = new_object(struct peeks);
    peeks->tasks = tasks;
    peeks->watch = watch;
    peeks->is_wanted = is_wanted;
    peeks->agents = agents_create(
        watch, INTERVAL, (struct agents_client){ { on_stop, on_harm, peeks }, on_refusal });
    return peeks;
}

void peeks_destroy(struct peeks *peeks)
{
    peeks_finish(peeks);
    candidate_map_deinit(&peeks->candidates);
    aversion_cache_deinit(&peeks->aversions);
    vec_deinit(&peeks->frames);
    free(peeks);
}

static void review(struct peeks *peeks, pid_t tid, struct candidate *candidate, uint64_t now)
{
    struct task_stat stat;
    candidate->review_time = now;
    if (!procfs_stat(candidate->pid, tid, &stat))
        return;
    if (stat.stack_start != candidate->stat.stack_start ||
        stat.code_start != candidate->stat.code_start)
        candidate->wanted_until = 0; // it has become another program
    candidate->stat = stat;
    bool is_heavy =
        candidate->window_start && stat.system_time >= candidate->kernel_time + LEAST_KERNEL_TIME;
    if (is_heavy && stat.code_start &&
        !aversion_in_family(&peeks->aversions, candidate->pid, peeks->watch->root))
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

static bool may_trace(struct peeks *peeks)
{
    if (!peeks->is_probed)
        peeks->is_wanted = succeeded(seize_probe());
    peeks->is_probed = true;
    return peeks->is_wanted;
}

static void propose_threads(struct peeks *peeks, uint64_t now)
{
    review_busy_threads(peeks, now);
    vec_foreach (entry, &peeks->candidates) {
        const struct candidate *candidate = &entry->value;
        if (now < candidate->wanted_until && now >= candidate->spared_until && may_trace(peeks))
            agents_propose(peeks->agents, candidate->pid, entry->key, &candidate->stat);
    }
}

void peeks_poll(struct peeks *peeks)
{
    if (peeks->is_wanted && peeks->watch->timetable.is_on && !watch_must_stop(peeks->watch))
        propose_threads(peeks, clock_now());
    agents_commit(peeks->agents);
}

struct agents *peeks_agents(const struct peeks *peeks)
{
    return peeks->agents;
}

void peeks_finish(struct peeks *peeks)
{
    if (peeks->agents)
        agents_destroy(take(&peeks->agents));
}
