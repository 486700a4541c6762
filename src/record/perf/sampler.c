// The sampler on perf events. It wakes for a round every few milliseconds, and turns the records
// that the kernel has written meanwhile into posts to the feed.
#include "record/sampler.h"
#include "record/time_slice.h"

#include "base/clock.h"
#include "record/perf/attach.h"
#include "record/perf/dispatcher.h"
#include "record/perf/idle.h"
#include "record/perf/kernel_callers.h"
#include "record/perf/task_filter.h"

// Short enough to catch the files and the command line of a brief process.
#define ROUND_PAUSE (10 * NS_PER_MS)

// After samples were lost, the copy of the stack stays narrow for so long, and twice that next
// time.
#define FIRST_NARROW_TIME (50 * NS_PER_MS)

#define NOTABLE_TRUNCATION 0.02
#define FEW_STACKS 10

#define SHORT_SLICE (100 * NS_PER_US)

struct perf_sampler {
    struct sampler base;
    struct watch *watch;
    struct feed *feed;
    struct events *events;
    struct triggers *triggers; // may be NULL
    struct task_filter task_filter;
    struct dispatcher dispatcher;
    struct idle idle;
    struct kernel_callers *kernel_callers;
    uint64_t overflows; // as of the last round
    uint64_t narrow_time;
    uint64_t narrow_until;
};

static void destroy(struct sampler *base)
{
    struct perf_sampler *sampler = (struct perf_sampler *)base;
    kernel_callers_destroy(sampler->kernel_callers);
    idle_deinit(&sampler->idle);
    dispatcher_deinit(&sampler->dispatcher);
    task_filter_deinit(&sampler->task_filter);
    events_destroy(sampler->events);
    if (sampler->triggers)
        triggers_destroy(sampler->triggers);
    free(sampler);
}

static struct error *open_on_every_cpu(struct perf_sampler *sampler)
{
    int errnum = events_add(sampler->events, EVENTS_EVERY_THREAD);
    if (errnum)
        return perf_refusal(errnum);
    pid_t root = sampler->watch->root;
    if (root) {
        task_filter_restrict(&sampler->task_filter, root);
        feed_note(sampler->feed, "Only process %d, its descendants and idle time were kept.", root);
    }
    return NULL;
}

static struct error *open_events(struct perf_sampler *sampler)
{
    const struct watch *watch = sampler->watch;
    if (watch->scope == WATCH_SYSTEM)
        return open_on_every_cpu(sampler);
    if (watch->scope == WATCH_PROCESS) {
        sampler->task_filter.expects_doubles = true;
        return perf_attach(sampler->events, &sampler->dispatcher.tasks, watch->root);
    }
    int errnum = events_add(sampler->events, watch->root);
    if (!errnum)
        watch_expect_births(sampler->watch);
    return errnum ? perf_refusal(errnum) : NULL;
}

static struct error *create(struct watch *watch, const struct sampler_options *options,
                            struct feed *feed, struct sampler **result)
{
    struct events_options setup = { watch->scope, watch->starts_at_once, options->rate,
                                    .omits_timer = options->omits_timer };
    struct events *events;
    if (watch->scope == WATCH_SYSTEM)
        TRY(perf_probe_system());
    TRY(perf_probe(&setup.access));
    AUTO_PTR(triggers_destroy)
    struct triggers *triggers =
        options->events ? triggers_create(options->events, options->rate) : NULL;
    setup.triggers = triggers;
    TRY(events_create(&setup, &events));

    struct perf_sampler *sampler = new_object(struct perf_sampler);
    *sampler = (struct perf_sampler){
        .base = { .type = &perf_sampler, .sees_kernel = setup.access.sees_kernel },
        .watch = watch,
        .feed = feed,
        .events = events,
        .triggers = take(&triggers),
    };
    dispatcher_init(&sampler->dispatcher, feed,
                    (struct dispatcher_options){ events_period(events), setup.access.sees_kernel,
                                                 .is_system_wide = watch->scope == WATCH_SYSTEM });
    sampler->kernel_callers = kernel_callers_create(&sampler->dispatcher.tasks, watch,
                                                    options->rate && !sampler->base.sees_kernel);
    clocks_set_collecting(sampler->dispatcher.tasks.clocks, false);
    struct error *error = open_events(sampler);
    if (!error && sampler->triggers)
        triggers_announce(sampler->triggers, feed);
    if (error)
        destroy(&sampler->base);
    else
        *result = &sampler->base;
    return error;
}

static bool admits(void *context, const struct perf_record *record)
{
    struct perf_sampler *sampler = context;
    bool is_fork = record->type == PERF_RECORD_FORK;
    if (record->type != PERF_RECORD_LOST &&
        watch_has_disowned(sampler->watch, record->pid, is_fork ? record->time : 0))
        return false;
    if (is_fork && record->pid != sampler->watch->root)
        watch_note_birth(sampler->watch, record->pid);
    if (!sampler->triggers)
        return task_filter_allows(&sampler->task_filter, record);
    struct perf_record anchored = *record;
    anchored.id = triggers_anchor(sampler->triggers, record->id);
    return task_filter_allows(&sampler->task_filter, &anchored);
}

static void take_record(void *context, const struct perf_record *record)
{
    struct perf_sampler *sampler = context;
    if (!sampler->triggers || !triggers_take(sampler->triggers, &sampler->dispatcher, record))
        dispatcher_take(&sampler->dispatcher, record);
}

// A wide copy keeps more stacks whole, but leaves less time to empty the rings.
static void choose_copy(struct perf_sampler *sampler, uint64_t now)
{
    uint64_t overflows = stacks_overflows(sampler->dispatcher.tasks.stacks).count;
    if (sampler->dispatcher.has_new_loss && now >= sampler->narrow_until) {
        sampler->narrow_time = MAX(2 * sampler->narrow_time, FIRST_NARROW_TIME);
        sampler->narrow_until = now + sampler->narrow_time;
        events_set_wide(sampler->events, false);
    } else if (overflows > sampler->overflows && now >= sampler->narrow_until) {
        events_set_wide(sampler->events, true);
    }
    sampler->overflows = overflows;
}

static void run_round(struct perf_sampler *sampler)
{
    struct perf_tasks *tasks = &sampler->dispatcher.tasks;
    AUTO_VEC struct u32_vec gone = { 0 };
    if (sampler->dispatcher.has_new_loss)
        perf_tasks_list_gone(tasks, &gone);
    sampler->dispatcher.has_new_loss = false;

    stacks_begin_round(tasks->stacks);
    stream_drain(events_stream(sampler->events),
                 &(struct stream_reader){ admits, take_record, sampler });
    stacks_end_round(tasks->stacks, false);

    uint64_t now = clock_now();
    choose_copy(sampler, now);
    vec_foreach (tid, &gone)
        perf_tasks_end(tasks, (pid_t)*tid, now);
    clocks_poll(tasks->clocks, now);
    wait_poller_poll(tasks->wait_poller, now);
    idle_poll(&sampler->idle, sampler->feed, now);
}

// The round brings in the last samples, or the threads that were born during the pause.
static void set_collecting(struct sampler *base, bool is_on)
{
    struct perf_sampler *sampler = (struct perf_sampler *)base;
    if (!is_on)
        events_set_collecting(sampler->events, false);
    run_round(sampler);
    stacks_end_round(sampler->dispatcher.tasks.stacks, true);
    sampler->task_filter.is_collecting = is_on;
    clocks_set_collecting(sampler->dispatcher.tasks.clocks, is_on);
    if (sampler->watch->scope == WATCH_SYSTEM)
        idle_set_collecting(&sampler->idle, sampler->feed, is_on);
    else
        wait_poller_set_collecting(sampler->dispatcher.tasks.wait_poller, is_on);
    if (is_on)
        events_set_collecting(sampler->events, true);
}

// Returns whether the sampler must give way.
static bool handle_news(struct perf_sampler *sampler)
{
    struct watch *watch = sampler->watch;
    struct agents *agents = kernel_callers_agents(sampler->kernel_callers);
    for (;;) {
        bool must_give_way = watch_check(watch);
        if (agents_attend(agents))
            continue;
        // Were payoff to stop while it held a thread, that thread could not go on either.
        if (must_give_way || !watch_must_stop(watch) || !agents_are_idle(agents))
            return must_give_way;
        agents_rest(agents);
        watch_stop(watch);
    }
}

static void run(struct sampler *base)
{
    struct perf_sampler *sampler = (struct perf_sampler *)base;
    time_slice_ask_for(SHORT_SLICE);
    for (bool must_give_way = handle_news(sampler); !must_give_way;) {
        kernel_callers_poll(sampler->kernel_callers);
        uint64_t pause = stacks_pause(sampler->dispatcher.tasks.stacks, ROUND_PAUSE);
        if (stream_wait(events_stream(sampler->events), sampler->watch->fd, pause))
            must_give_way = handle_news(sampler);
        run_round(sampler); // after the news, so that a stopped thread need not wait for it
    }
    time_slice_ask_for(0);
}

static void let_go(struct sampler *base)
{
    agents_rest(kernel_callers_agents(((struct perf_sampler *)base)->kernel_callers));
}

static void keep_up(struct sampler *base)
{
    run_round((struct perf_sampler *)base);
}

static void count_waits(struct sampler *base, bool is_on)
{
    wait_poller_set_collecting(((struct perf_sampler *)base)->dispatcher.tasks.wait_poller, is_on);
}

static void count_last_losses(struct perf_sampler *sampler)
{
    uint64_t lost = events_lost(sampler->events);
    if (lost > sampler->dispatcher.lost)
        dispatcher_count_lost(&sampler->dispatcher, lost - sampler->dispatcher.lost);
    if (sampler->dispatcher.lost && events_are_cramped(sampler->events))
        feed_note(sampler->feed,
                  "Each CPU's buffer for samples has only %zu KiB. To lose fewer, raise the limit "
                  "on locked memory with ulimit -l, or sample less often.",
                  events_ring_size(sampler->events) / KIB);
}

static void explain_truncation(struct perf_sampler *sampler)
{
    uint64_t truncated = stacks_overflows(sampler->dispatcher.tasks.stacks).truncated;
    if (truncated > FEW_STACKS &&
        (double)truncated >= NOTABLE_TRUNCATION * (double)sampler->dispatcher.samples)
        feed_note(sampler->feed,
                  "Some stacks are truncated because they are deeper than the %zu KiB that the "
                  "kernel could copy. For whole stacks, %s.",
                  events_widest_copy(sampler->events) / KIB,
                  sampler->watch->scope == WATCH_SYSTEM ? "record the process alone, with -p"
                                                        : "use --sampler ptrace, or a lower -F");
}

static void settle_clocks(struct perf_sampler *sampler)
{
    struct perf_tasks *tasks = &sampler->dispatcher.tasks;

    // The thread that ends holding the original events, not inherited ones, reports no total.
    uint64_t cpu_time = events_cpu_time(sampler->events);
    if (cpu_time > sampler->dispatcher.claimed_cpu_time)
        clocks_add_unclaimed_total(tasks->clocks, cpu_time - sampler->dispatcher.claimed_cpu_time);
    perf_tasks_end(tasks, sampler->watch->root, clock_now());
    struct rusage usage;
    watch_usage(sampler->watch, &usage);
    clocks_finish(tasks->clocks, &usage);
}

static void finish(struct sampler *base)
{
    struct perf_sampler *sampler = (struct perf_sampler *)base;
    kernel_callers_finish(sampler->kernel_callers);
    run_round(sampler);
    stacks_end_round(sampler->dispatcher.tasks.stacks, true);
    count_last_losses(sampler);
    explain_truncation(sampler);
    if (sampler->watch->scope != WATCH_SYSTEM)
        settle_clocks(sampler);
    if (sampler->triggers)
        triggers_finish(sampler->triggers, sampler->feed);
    events_close(sampler->events);
}

const struct sampler_type perf_sampler = {
    .name = "perf",
    .default_rate = 1000,
    .create = create,
    .set_collecting = set_collecting,
    .run = run,
    .keep_up = keep_up,
    .let_go = let_go,
    .count_waits = count_waits,
    .finish = finish,
    .destroy = destroy,
};
