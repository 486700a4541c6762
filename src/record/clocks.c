#include "record/clocks.h"

#include "base/clock.h"
#include "base/map.h"
#include "target/procfs.h"

#define POLL_INTERVAL (500 * NS_PER_MS)

// Ended threads wait for their share of what is left over. Past this many, they are settled early.
#define MAX_THREADS 65536

// A smaller part of the CPU time is within what sampling gets wrong anyway.
#define NOTABLE_REMAINDER 0.02

struct thread_clock {
    pid_t pid;
    bool has_ended;
    bool has_total;
    uint64_t total;
    uint64_t explained;   // by samples and by posted clock time
    uint64_t kernel_time; // at the last reading of /proc
};

struct process_clock {
    unsigned live_threads;
    uint64_t kernel_time; // at the last poll
    bool has_moved;       // since the poll before that
};

MAP_TYPE(thread_clocks, pid_t, struct thread_clock);
MAP_TYPE(process_clocks, pid_t, struct process_clock);

struct clocks {
    struct feed *feed;
    bool sees_kernel;
    struct thread_clocks threads;
    struct process_clocks processes;
    size_t live_threads;
    uint64_t next_poll_time;
    uint64_t pause_time; // 0 while collecting
    uint64_t unclaimed_total;

    // Sums over all threads, forgotten ones too.
    uint64_t explained;
    uint64_t kernel_time;
};

struct clocks *clocks_create(struct feed *feed, bool sees_kernel)
{
    struct clocks *clocks = new_object(struct clocks);
    clocks->feed = feed;
    clocks->sees_kernel = sees_kernel;
    clocks->next_poll_time = clock_now() + POLL_INTERVAL;
    return clocks;
}

void clocks_destroy(struct clocks *clocks)
{
    thread_clocks_deinit(&clocks->threads);
    process_clocks_deinit(&clocks->processes);
    free(clocks);
}

static uint64_t excess(uint64_t amount, uint64_t over)
{
    return amount > over ? amount - over : 0;
}

static void post(struct clocks *clocks, struct thread_clocks_entry *thread, uint64_t cpu_time,
                 bool is_in_kernel)
{
    if (!cpu_time)
        return;
    struct clock_time time = {
        .time = clocks->pause_time ?: clock_now(),
        .cpu_time = cpu_time,
        .pid = thread->value.pid,
        .tid = thread->key,
        .is_in_kernel = is_in_kernel,
    };
    feed_clock_time(clocks->feed, &time);
    thread->value.explained += cpu_time;
    clocks->explained += cpu_time;
    if (is_in_kernel)
        clocks->kernel_time += cpu_time;
}

static uint64_t unexplained(const struct thread_clock *thread)
{
    return excess(thread->total, thread->explained);
}

// How the time divides between user and kernel is known only at the end, so it goes as unknown.
static void settle_ended_threads(struct clocks *clocks)
{
    for (size_t i = clocks->threads.count; i-- > 0;) {
        struct thread_clocks_entry *thread = &clocks->threads.items[i];
        if (thread->value.has_ended) {
            post(clocks, thread, unexplained(&thread->value), false);
            thread_clocks_remove(&clocks->threads, thread->key);
        }
    }
}

void clocks_begin_thread(struct clocks *clocks, pid_t pid, pid_t tid)
{
    clocks_end_thread(clocks, tid);
    if (clocks->threads.count - clocks->live_threads >= MAX_THREADS)
        settle_ended_threads(clocks);
    *thread_clocks_get(&clocks->threads, tid, NULL) = (struct thread_clock){ .pid = pid };
    process_clocks_get(&clocks->processes, pid, NULL)->live_threads++;
    clocks->live_threads++;
}

void clocks_end_thread(struct clocks *clocks, pid_t tid)
{
    struct thread_clock *thread = thread_clocks_find(&clocks->threads, tid);
    if (!thread || thread->has_ended)
        return;
    thread->has_ended = true;
    clocks->live_threads--;
    if (--process_clocks_find(&clocks->processes, thread->pid)->live_threads == 0)
        process_clocks_remove(&clocks->processes, thread->pid);
}

void clocks_move_thread(struct clocks *clocks, pid_t from_tid, pid_t to_tid)
{
    struct thread_clock *from = thread_clocks_find(&clocks->threads, from_tid);
    struct thread_clock *to = thread_clocks_find(&clocks->threads, to_tid);
    if (!from || !to)
        return;
    to->explained += from->explained;
    to->kernel_time = from->kernel_time;
    from->explained = 0;
    from->has_total = true;
}

void clocks_add_sample(struct clocks *clocks, const struct raw_sample *sample)
{
    clocks->explained += sample->cpu_time;
    if (sample->is_in_kernel)
        clocks->kernel_time += sample->cpu_time;
    struct thread_clock *thread = thread_clocks_find(&clocks->threads, sample->tid);
    if (thread)
        thread->explained += sample->cpu_time;
}

uint64_t clocks_claim_kernel_time(struct clocks *clocks, pid_t tid, uint64_t portion)
{
    struct thread_clock *thread = thread_clocks_find(&clocks->threads, tid);
    struct task_stat stat;
    if (!thread || clocks->pause_time || !procfs_stat(thread->pid, tid, &stat))
        return 0;
    uint64_t left = excess(stat.system_time, thread->kernel_time);
    uint64_t claimed = MIN(left, MAX(portion, left / 2));
    thread->kernel_time += claimed;
    return claimed;
}

void clocks_add_total(struct clocks *clocks, pid_t tid, uint64_t cpu_time)
{
    struct thread_clock *thread = thread_clocks_find(&clocks->threads, tid);
    if (thread) {
        thread->total += cpu_time;
        thread->has_total = true;
    }
}

void clocks_add_unclaimed_total(struct clocks *clocks, uint64_t cpu_time)
{
    clocks->unclaimed_total += cpu_time;
}

static void poll_process(pid_t pid, struct process_clock *process)
{
    struct task_stat stat;
    process->has_moved = procfs_stat(pid, 0, &stat) && stat.system_time != process->kernel_time;
    if (process->has_moved)
        process->kernel_time = stat.system_time;
}

static void poll_thread(struct clocks *clocks, struct thread_clocks_entry *thread)
{
    struct task_stat stat;
    if (!procfs_stat(thread->value.pid, thread->key, &stat))
        return;
    uint64_t growth = excess(stat.system_time, thread->value.kernel_time);
    thread->value.kernel_time += growth;
    if (!clocks->pause_time)
        post(clocks, thread, growth, true);
}

static void poll_kernel_times(struct clocks *clocks, uint64_t now)
{
    if (clocks->sees_kernel)
        return;
    clocks->next_poll_time = now + POLL_INTERVAL;
    vec_foreach (process, &clocks->processes)
        poll_process(process->key, &process->value);
    vec_foreach (thread, &clocks->threads) {
        if (!thread->value.has_ended &&
            process_clocks_find(&clocks->processes, thread->value.pid)->has_moved)
            poll_thread(clocks, thread);
    }
}

void clocks_poll(struct clocks *clocks, uint64_t now)
{
    if (!clocks->pause_time && now >= clocks->next_poll_time)
        poll_kernel_times(clocks, now);
}

void clocks_set_collecting(struct clocks *clocks, bool is_on)
{
    uint64_t now = clock_now();
    poll_kernel_times(clocks, now);
    clocks->pause_time = is_on ? 0 : now;
}

// The threads that lack a total get equal parts of what none of them is known to have used.
static void share_unclaimed_total(struct clocks *clocks)
{
    uint64_t spare = clocks->unclaimed_total;
    size_t claimants = 0;
    vec_foreach (thread, &clocks->threads) {
        if (!thread->value.has_total) {
            spare = excess(spare, thread->value.explained);
            claimants += thread->value.has_ended;
        }
    }
    vec_foreach (thread, &clocks->threads) {
        if (!thread->value.has_total && thread->value.has_ended)
            thread->value.total = thread->value.explained + spare / claimants;
    }
}

// Where no total tells the threads apart, the busier ones are taken to have used more.
static double weight_of(const struct thread_clock *thread, bool by_totals)
{
    return (double)(by_totals ? unexplained(thread) : thread->explained + 1);
}

static double sum_weights(const struct clocks *clocks, bool by_totals)
{
    double sum = 0;
    vec_foreach (thread, &clocks->threads)
        sum += weight_of(&thread->value, by_totals);
    return sum;
}

static void spread(struct clocks *clocks, uint64_t kernel_time, uint64_t unknown_time)
{
    bool by_totals = sum_weights(clocks, true) > 0;
    double sum = sum_weights(clocks, by_totals);
    vec_foreach (thread, &clocks->threads) {
        double share = weight_of(&thread->value, by_totals) / sum;
        post(clocks, thread, (uint64_t)(share * (double)kernel_time), true);
        post(clocks, thread, (uint64_t)(share * (double)unknown_time), false);
    }
}

// The amounts come from `usage`, which leaves out time that a hypervisor stole. The threads'
// totals may include it, so they only decide the shares.
void clocks_finish(struct clocks *clocks, const struct rusage *usage)
{
    uint64_t system_time = timeval_to_ns(usage->ru_stime);
    uint64_t cpu_time = timeval_to_ns(usage->ru_utime) + system_time;
    uint64_t left = excess(cpu_time, clocks->explained);

    uint64_t kernel_time = 0;
    if (!clocks->sees_kernel)
        kernel_time = MIN(left, excess(system_time, clocks->kernel_time));
    uint64_t unknown_time = left - kernel_time;
    if ((double)unknown_time < NOTABLE_REMAINDER * (double)cpu_time)
        unknown_time = 0;

    share_unclaimed_total(clocks);
    spread(clocks, kernel_time, unknown_time);
}
