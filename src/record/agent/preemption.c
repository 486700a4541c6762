#include "record/agent/preemption.h"

#include <sys/resource.h>

#include "base/clock.h"

// A thread that has run for less since the last look may still be in the call that it slept in. A
// stop could make it start that call, and its timeout, afresh.
#define LEAST_RUN (30 * NS_PER_US)

// The scheduler reads its clock once for a switch, or twice in quick succession.
#define SWITCH_TIME (2 * NS_PER_US)

// A thread in the kernel keeps its CPU until it returns or falls asleep. One that kept it for
// longer than this was in a long call, or else the scheduler let it run on to wherever it yields.
#define PROMPT (50 * NS_PER_US)

#define CLOCK_TICK (10 * NS_PER_MS) // by which a thread's time in the kernel may be behind
#define OVERDUE_PERIODS 6

void preemption_init(struct preemption *preemption, int cpu, uint64_t period)
{
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    *preemption = (struct preemption){
        .cpu = cpu,
        .period = period,
        .own_schedule_fd = procfs_open(getpid(), 0, "schedstat"),
        .own_sched_fd = procfs_open(getpid(), 0, "sched"),
        .spare_fds = open_files.rlim_cur / 2,
    };
}

static bool read_schedule(struct preemption *preemption, struct followed_thread *thread)
{
    AUTO_FD int temporary = -1;
    int fd = procfs_keep_open(thread->candidate.pid, thread->candidate.tid, "schedstat",
                              &preemption->spare_fds, &thread->schedule_fd, &temporary);
    return procfs_schedule_from(fd, &thread->schedule);
}

bool preemption_follow(struct preemption *preemption, const struct candidate_thread_vec *threads)
{
    struct followed_threads former = preemption->threads;
    preemption->threads = (struct followed_threads){ 0 };
    bool has_new = false;
    vec_foreach (candidate, threads) {
        struct followed_thread *known = followed_threads_find(&former, candidate->tid);
        struct followed_thread thread = { *candidate, .schedule_fd = -1 };
        if (known) {
            thread = *known;
            thread.candidate = *candidate;
            known->schedule_fd = -1;
        } else {
            read_schedule(preemption, &thread);
            thread.found_time = thread.schedule.cpu_time;
            has_new = true;
        }
        *followed_threads_get(&preemption->threads, candidate->tid, NULL) = thread;
    }
    vec_foreach (entry, &former) {
        preemption->spare_fds += entry->value.schedule_fd >= 0;
        fd_release(&entry->value.schedule_fd);
    }
    followed_threads_deinit(&former);
    return has_new;
}

// When the thread last got or lost a CPU, by that CPU's clock; or 0 if the kernel does not say.
static uint64_t read_switch_time(int sched_fd)
{
    char text[384] = "";
    const char *line =
        pread(sched_fd, text, sizeof text - 1, 0) > 0 ? strstr(text, "\nse.exec_start") : NULL;
    const char *colon = line ? strchr(line, ':') : NULL;
    if (!colon)
        return 0;
    char *point;
    uint64_t milliseconds = strtoull(colon + 1, &point, 10);
    return milliseconds * NS_PER_MS + strtoull(point + 1, NULL, 10);
}

// Without a count of turns there is no fine clock either.
static bool has_run(struct preemption *preemption, struct followed_thread *thread)
{
    uint64_t before = thread->schedule.cpu_time;
    if (!read_schedule(preemption, thread))
        return !thread->schedule.turns;
    return thread->schedule.cpu_time >= before + LEAST_RUN;
}

static uint64_t read_own_queue_time(const struct preemption *preemption)
{
    struct task_schedule own = { 0 };
    procfs_schedule_from(preemption->own_schedule_fd, &own);
    return own.queue_time;
}

void preemption_prepare(struct preemption *preemption)
{
    preemption->queue_time = read_own_queue_time(preemption);
}

// For how long the thread kept its CPU after the tick, or UINT64_MAX if it had lost it before.
static uint64_t delay_after(const struct candidate_thread *thread, uint64_t tick_time)
{
    AUTO_FD int fd = procfs_open(thread->pid, thread->tid, "sched");
    uint64_t time = read_switch_time(fd);
    return time + SWITCH_TIME < tick_time ? UINT64_MAX : time - MIN(tick_time, time);
}

// A long call shows in the thread's time in the kernel. A doubtful sample is better than none.
static bool excuse_delay(const struct preemption *preemption, struct followed_thread *thread,
                         const struct task_stat *stat, uint64_t delay)
{
    if (thread->excused_time + delay <= stat->system_time + CLOCK_TICK) {
        thread->excused_time += delay;
        return true;
    }
    return thread->schedule.cpu_time - thread->found_time > OVERDUE_PERIODS * preemption->period;
}

static bool read_stat(const struct candidate_thread *candidate, struct task_stat *stat)
{
    return procfs_stat(candidate->pid, candidate->tid, stat) &&
           stat->stack_start == candidate->stack_start && stat->code_start == candidate->code_start;
}

bool preemption_is_blind(const struct preemption *preemption)
{
    return preemption->own_schedule_fd < 0 && preemption->own_sched_fd < 0;
}

bool preemption_may_be_running(const struct followed_thread *thread)
{
    struct task_stat stat;
    return read_stat(&thread->candidate, &stat) && stat.state == 'R';
}

static bool is_fair_to_stop(const struct preemption *preemption, struct followed_thread *thread,
                            uint64_t delay)
{
    struct task_stat stat;
    if (!read_stat(&thread->candidate, &stat) || stat.cpu != preemption->cpu)
        return false;
    if (delay <= PROMPT)
        return stat.state == 'R' || (stat.state == 'S' && preemption->own_sched_fd >= 0);
    return stat.state == 'R' && excuse_delay(preemption, thread, &stat, delay);
}

const struct followed_thread *preemption_find(struct preemption *preemption)
{
    // Another task may have had the CPU between the tick and now.
    uint64_t switch_time = read_switch_time(preemption->own_sched_fd);
    uint64_t queued = read_own_queue_time(preemption) - preemption->queue_time;
    uint64_t tick_time = switch_time - MIN(queued, switch_time);

    struct followed_thread *first = NULL;
    uint64_t least_delay = UINT64_MAX;
    vec_foreach (entry, &preemption->threads) {
        if (!has_run(preemption, &entry->value))
            continue;
        uint64_t delay = delay_after(&entry->value.candidate, tick_time);
        if (delay < least_delay) {
            first = &entry->value;
            least_delay = delay;
        }
    }
    if (!first || !is_fair_to_stop(preemption, first, least_delay))
        return NULL;
    first->found_time = first->schedule.cpu_time;
    return first;
}
