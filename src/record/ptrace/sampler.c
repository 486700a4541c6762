// The sampler for where perf_event is refused. At each tick it looks for the threads that are at
// work, for the agents to stop, and it samples each that they do.
#include "record/sampler.h"

#include <poll.h>

#include "base/clock.h"
#include "record/agent/agents.h"
#include "record/ptrace/capture.h"
#include "record/ptrace/discovery.h"
#include "record/time_slice.h"
#include "target/gvisor.h"
#include "target/seize.h"

#define DEFAULT_RATE 250
#define QUIET_POLLS_UNTIL_IDLE 8
#define IDLE_POLLS_PER_TICK 16
// While the same few threads keep working on the same CPUs, the agents need no news of them.
#define TICKS_UNTIL_STEADY 8
#define STEADY_INTERVAL (10 * NS_PER_MS)

#define PAUSED_INTERVAL (20 * NS_PER_MS)
#define SHORT_SLICE (100 * NS_PER_US)
#define RETRY_INTERVAL NS_PER_S
#define EXEC_PATIENCE (100 * NS_PER_MS)

// A task's flags, in /proc.
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10

struct ptrace_sampler {
    struct sampler base;
    struct watch *watch;
    struct ptrace_tasks tasks;
    struct discovery discovery;
    struct capture capture;
    struct agents *agents; // NULL once it has finished
    size_t idle_turn;      // the idle threads take turns, from this position in the table
    uint64_t steady_ticks; // in a row
    bool has_run;
};

static void on_stop(void *context, const struct thread_stop *stop)
{
    struct ptrace_sampler *sampler = context;
    if (sampler->tasks.is_collecting)
        capture_stop(&sampler->capture, stop);
}

static void on_harm(void *context, const char *message)
{
    struct ptrace_sampler *sampler = context;
    feed_note(sampler->tasks.feed, "%s.", message);
}

static bool runs_user_code(const struct thread *thread)
{
    return thread->stat.code_start && !(thread->stat.flags & (PF_EXITING | PF_IO_WORKER));
}

static void note_unsampled(struct ptrace_sampler *sampler, struct process *process,
                           const char *reason)
{
    feed_note(sampler->tasks.feed, "The ptrace sampler took no samples of %s: %s.", process->name,
              reason);
    process->retry_time = clock_now() + RETRY_INTERVAL;
}

// A thread also refuses for a moment as it exits, or as another's exec replaces it.
static void on_refusal(void *context, pid_t tid, int errnum)
{
    struct ptrace_sampler *sampler = context;
    struct thread *thread = ptrace_tasks_thread(&sampler->tasks, tid);
    if (!thread)
        return;
    if (!thread->was_refused) {
        thread->was_refused = true;
        return;
    }
    AUTO_PTR(error_destroy) struct error *error = seize_explain(thread->process->pid, tid, errnum);
    if (ptrace_tasks_read_stat(&sampler->tasks, thread) && runs_user_code(thread) &&
        thread->was_refused)
        note_unsampled(sampler, thread->process, error->message);
}

static struct error *create(struct watch *watch, const struct sampler_options *options,
                            struct feed *feed, struct sampler **result)
{
    TRY(seize_probe());
    if (watch->running)
        TRY(error_wrap(seize_check(watch->root), "cannot trace process %d", watch->root));
    struct ptrace_sampler *sampler = new_object(struct ptrace_sampler);
    sampler->base = (struct sampler){ .type = &ptrace_sampler, .sees_kernel = true };
    sampler->watch = watch;
    ptrace_tasks_init(&sampler->tasks, feed);
    discovery_init(&sampler->discovery);
    capture_init(&sampler->capture, &sampler->tasks, NS_PER_S / options->rate);
    sampler->agents =
        agents_create(watch, sampler->capture.period,
                      (struct agents_client){ { on_stop, on_harm, sampler }, on_refusal });
    if (watch->running)
        ptrace_tasks_add(&sampler->tasks, watch->root, watch->root);
    if (gvisor_is_kernel())
        feed_note(feed, "gVisor counts CPU time in steps of 10 ms, so a thread has at most 100 "
                        "samples a second. It does not show waits, which are unknown.");
    *result = &sampler->base;
    return NULL;
}

static void destroy(struct sampler *base)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)base;
    if (sampler->agents)
        agents_destroy(sampler->agents);
    capture_deinit(&sampler->capture);
    discovery_deinit(&sampler->discovery);
    ptrace_tasks_deinit(&sampler->tasks);
    free(sampler);
}

static bool has_run_since(const struct thread *thread, const struct task_schedule *then)
{
    // Without a count of turns there is only a coarse clock, and that may not have moved yet.
    return thread->schedule.turns != then->turns || thread->schedule.cpu_time != then->cpu_time ||
           (!then->turns && thread->stat.state == 'R');
}

// Returns false if it has ended.
static bool poll_thread(struct ptrace_sampler *sampler, struct thread *thread)
{
    struct task_schedule before = thread->schedule;
    if (!ptrace_tasks_read_schedule(&sampler->tasks, thread))
        return false;
    if (!has_run_since(thread, &before) && thread->stat.state != 'R') {
        if (thread->quiet_polls < QUIET_POLLS_UNTIL_IDLE)
            thread->quiet_polls++;
        else
            ptrace_tasks_rest(&sampler->tasks, thread);
        return true;
    }
    thread->quiet_polls = 0;
    return ptrace_tasks_read_stat(&sampler->tasks, thread);
}

// A thread that ran lately is proposed even if it is asleep just now: it may work in short bursts.
static void propose_thread(struct ptrace_sampler *sampler, struct thread *thread, uint64_t now)
{
    struct process *process = thread->process;
    if (!sampler->tasks.is_collecting || thread->quiet_polls == QUIET_POLLS_UNTIL_IDLE ||
        !runs_user_code(thread) || now < process->retry_time)
        return;
    const char *reason = ptrace_tasks_reason_to_spare(&sampler->tasks, process);
    if (!reason)
        agents_propose(sampler->agents, process->pid, thread->tid, &thread->stat);
    else if (thread->stat.state == 'R')
        note_unsampled(sampler, process, reason);
}

// Polls every active thread and a few of the idle ones, so that thousands of those cost little.
static void poll_threads(struct ptrace_sampler *sampler, uint64_t now)
{
    const struct thread_table *threads = &sampler->tasks.threads;
    AUTO_VEC struct pid_vec ended = { 0 };
    size_t first = sampler->idle_turn;
    unsigned idle_polls = 0;
    for (size_t i = 0; i < threads->count; i++) {
        size_t at = (first + i) % threads->count;
        struct thread *thread = threads->items[at].value;
        if (thread->quiet_polls == QUIET_POLLS_UNTIL_IDLE) {
            if (idle_polls == IDLE_POLLS_PER_TICK)
                continue;
            idle_polls++;
            sampler->idle_turn = at + 1;
        }
        if (poll_thread(sampler, thread))
            propose_thread(sampler, thread, now);
        else
            vec_push(&ended, thread->tid);
    }
    vec_foreach (tid, &ended)
        ptrace_tasks_remove(&sampler->tasks, ptrace_tasks_thread(&sampler->tasks, *tid));
}

static void run_tick(struct ptrace_sampler *sampler, uint64_t now)
{
    vec_foreach (orphan, &sampler->watch->orphans)
        ptrace_tasks_add(&sampler->tasks, *orphan, *orphan);
    discovery_poll(&sampler->discovery, &sampler->tasks, now);
    clocks_poll(sampler->tasks.clocks, now);
    wait_poller_poll(sampler->tasks.wait_poller, now);
    poll_threads(sampler, now);
    bool is_steady =
        agents_commit(sampler->agents) && sampler->tasks.threads.count <= IDLE_POLLS_PER_TICK;
    sampler->steady_ticks = is_steady ? sampler->steady_ticks + 1 : 0;
}

// Uneven, so that ticks cannot fall in step with a rhythm of the program's.
static uint64_t next_interval(struct ptrace_sampler *sampler)
{
    uint64_t period = sampler->capture.period;
    if (!sampler->tasks.is_collecting)
        return MAX(period, PAUSED_INTERVAL);
    if (sampler->steady_ticks >= TICKS_UNTIL_STEADY)
        period = MAX(period, MIN(STEADY_INTERVAL, 3 * period));
    return period / 2 + random_below(&sampler->capture.random, period + 1);
}

static void wait_for_event(const struct watch *watch, uint64_t deadline)
{
    uint64_t now = clock_now();
    struct timespec timeout = ns_to_timespec(deadline > now ? deadline - now : 0);
    ppoll(&(struct pollfd){ watch->fd, POLLIN, 0 }, 1, &timeout, NULL);
}

// Returns whether the sampler must give way.
static bool handle_events(struct ptrace_sampler *sampler)
{
    struct watch *watch = sampler->watch;
    for (;;) {
        // Checking uses up SIGCHLD, so the stops are looked at after it.
        bool must_give_way = watch_check(watch);
        if (agents_attend(sampler->agents))
            continue;
        // Were payoff to stop while it held a thread, that thread could not go on either.
        if (must_give_way || !watch_must_stop(watch) || !agents_are_idle(sampler->agents))
            return must_give_way;
        agents_rest(sampler->agents);
        watch_stop(watch);
    }
}

// A released program has its new name and arguments only once its exec is complete.
static void add_program(struct ptrace_sampler *sampler)
{
    pid_t pid = sampler->watch->root;
    uint64_t deadline = clock_now() + EXEC_PATIENCE;
    struct timespec pause = ns_to_timespec(50 * NS_PER_US);
    struct task_stat stat;
    while (procfs_stat(pid, pid, &stat) && !stat.code_start && !(stat.flags & PF_EXITING) &&
           clock_now() < deadline)
        nanosleep(&pause, NULL);
    ptrace_tasks_add(&sampler->tasks, pid, pid);
}

static void set_collecting(struct sampler *base, bool is_on)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)base;
    if (is_on)
        discovery_walk(&sampler->tasks);
    ptrace_tasks_set_collecting(&sampler->tasks, is_on);
}

static void run(struct sampler *base)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)base;
    if (!sampler->has_run && sampler->watch->scope == WATCH_PROGRAM)
        add_program(sampler);
    sampler->has_run = true;
    time_slice_ask_for(SHORT_SLICE); // a stopped thread waits for us
    uint64_t due = clock_now() + next_interval(sampler) / 2;
    while (!handle_events(sampler)) {
        uint64_t now = clock_now();
        if (now >= due) {
            if (!watch_must_stop(sampler->watch))
                run_tick(sampler, now);
            due = now + next_interval(sampler);
        }
        wait_for_event(sampler->watch, due);
    }
}

static void let_go(struct sampler *base)
{
    agents_rest(((struct ptrace_sampler *)base)->agents);
}

static void count_waits(struct sampler *base, bool is_on)
{
    wait_poller_set_collecting(((struct ptrace_sampler *)base)->tasks.wait_poller, is_on);
}

static void finish(struct sampler *base)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)base;
    struct ptrace_tasks *tasks = &sampler->tasks;
    agents_destroy(take(&sampler->agents));
    while (tasks->threads.count)
        ptrace_tasks_remove(tasks, vec_last(&tasks->threads)->value);
    struct rusage usage;
    watch_usage(sampler->watch, &usage);
    clocks_finish(tasks->clocks, &usage);
}

const struct sampler_type ptrace_sampler = {
    .name = "ptrace",
    .default_rate = DEFAULT_RATE,
    .create = create,
    .set_collecting = set_collecting,
    .run = run,
    .let_go = let_go,
    .count_waits = count_waits,
    .finish = finish,
    .destroy = destroy,
};
