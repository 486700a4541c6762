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

struct kernel_callers {
    struct perf_tasks *tasks;
    struct watch *watch;
    bool is_wanted;
    bool is_probed;
    struct agents *agents; // NULL once it has finished
    struct candidate_map candidates;
    struct trace_hazard_cache trace_hazards;
    struct frame_vec frames;
    struct stack_window window;
};

static void post(struct kernel_callers *kernel_callers, struct address_space *space,
                 struct raw_sample *sample)
{
    stack_window_open(&kernel_callers->window, sample->tid);
    struct unwind_start start = {
        .regs = &sample->regs,
        .known_regs = UNWIND_ALL_REGS,
        .space = space,
        .stack = { stack_window_read, &kernel_callers->window },
    };
    kernel_callers->frames.count = 0;
    sample->is_truncated = !unwind_stack(&start, &kernel_callers->frames);
    sample->frames = kernel_callers->frames.items;
    sample->depth = kernel_callers->frames.count;
    feed_sample(kernel_callers->tasks->feed, sample);
    clocks_add_sample(kernel_callers->tasks->clocks, sample);
}

static void on_stop(void *context, const struct thread_stop *stop)
{
    struct kernel_callers *kernel_callers = context;
    if (!kernel_callers->watch->timetable.is_on || !regs_are_64_bit(stop->regs))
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
    struct address_space *space = spaces_get(kernel_callers->tasks->spaces, stop->pid);
    struct code_place place = space_locate(space, sample.regs.ip);
    if (!sample.has_syscall && !kernel_entry_is_fault(&sample.regs, place.image, place.address))
        return;
    sample.cpu_time = clocks_claim_kernel_time(kernel_callers->tasks->clocks, stop->tid, INTERVAL);
    if (sample.cpu_time)
        post(kernel_callers, space, &sample);
}

static void on_harm(void *context, const char *message)
{
    struct kernel_callers *kernel_callers = context;
    feed_note(kernel_callers->tasks->feed, "%s.", message);
}

static void on_refusal(void *context, pid_t tid, int errnum UNUSED)
{
    struct kernel_callers *kernel_callers = context;
    struct candidate *candidate = candidate_map_find(&kernel_callers->candidates, tid);
    if (candidate)
        candidate->spared_until = clock_now() + NS_PER_S;
}

struct kernel_callers *kernel_callers_create(struct perf_tasks *tasks, struct watch *watch,
                                             bool is_wanted)
{
    struct kernel_callers *kernel_callers = new_object(struct kernel_callers);
    kernel_callers->tasks = tasks;
    kernel_callers->watch = watch;
    kernel_callers->is_wanted = is_wanted;
    kernel_callers->agents =
        agents_create(watch, INTERVAL,
                      (struct agents_client){ { on_stop, on_harm, kernel_callers }, on_refusal });
    return kernel_callers;
}

void kernel_callers_destroy(struct kernel_callers *kernel_callers)
{
    kernel_callers_finish(kernel_callers);
    candidate_map_deinit(&kernel_callers->candidates);
    trace_hazard_cache_deinit(&kernel_callers->trace_hazards);
    vec_deinit(&kernel_callers->frames);
    free(kernel_callers);
}

static void review(struct kernel_callers *kernel_callers, pid_t tid, struct candidate *candidate,
                   uint64_t now)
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
        !trace_hazard_in_family(&kernel_callers->trace_hazards, candidate->pid,
                                kernel_callers->watch->root))
        candidate->wanted_until = now + WINDOW;
    if (is_heavy || now - candidate->window_start > WINDOW) {
        candidate->window_start = now;
        candidate->kernel_time = stat.system_time;
    }
}

static void review_busy_threads(struct kernel_callers *kernel_callers, uint64_t now)
{
    unsigned reviews = 0;
    vec_foreach (thread, wait_poller_busy_threads(kernel_callers->tasks->wait_poller)) {
        struct candidate *candidate =
            candidate_map_get(&kernel_callers->candidates, thread->tid, NULL);
        candidate->pid = thread->pid;
        if (now - candidate->review_time >= REVIEW_INTERVAL && reviews++ < MOST_REVIEWS_IN_ROUND)
            review(kernel_callers, thread->tid, candidate, now);
    }
    for (size_t i = kernel_callers->candidates.count; i-- > 0;) {
        const struct candidate_map_entry *entry = &kernel_callers->candidates.items[i];
        if (now - entry->value.review_time > 2 * WINDOW)
            candidate_map_remove(&kernel_callers->candidates, entry->key);
    }
}

static bool may_trace(struct kernel_callers *kernel_callers)
{
    if (!kernel_callers->is_probed)
        kernel_callers->is_wanted = succeeded(seize_probe());
    kernel_callers->is_probed = true;
    return kernel_callers->is_wanted;
}

static void propose_threads(struct kernel_callers *kernel_callers, uint64_t now)
{
    review_busy_threads(kernel_callers, now);
    vec_foreach (entry, &kernel_callers->candidates) {
        const struct candidate *candidate = &entry->value;
        if (now < candidate->wanted_until && now >= candidate->spared_until &&
            may_trace(kernel_callers))
            agents_propose(kernel_callers->agents, candidate->pid, entry->key, &candidate->stat);
    }
}

void kernel_callers_poll(struct kernel_callers *kernel_callers)
{
    if (kernel_callers->is_wanted && kernel_callers->watch->timetable.is_on &&
        !watch_must_stop(kernel_callers->watch))
        propose_threads(kernel_callers, clock_now());
    agents_commit(kernel_callers->agents);
}

struct agents *kernel_callers_agents(const struct kernel_callers *kernel_callers)
{
    return kernel_callers->agents;
}

void kernel_callers_finish(struct kernel_callers *kernel_callers)
{
    if (kernel_callers->agents)
        agents_destroy(take(&kernel_callers->agents));
}
