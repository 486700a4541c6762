#include "record/waits/wait_poller.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "record/waits/blocked_stack.h"
#include "record/waits/syscalls.h"
#include "target/resume_stub.h"

// A thread that stays in one wait is looked at less and less often.
#define SHORTEST_GAP (7 * NS_PER_MS)
#define LONGEST_GAP (250 * NS_PER_MS)
#define LOOKS_IN_WAIT 32

// A sighting speaks for no more than this many gaps. Beyond that the time is more likely to have
// been stolen by a hypervisor, and stays unknown.
#define MOST_GAPS_IN_SEEN_WAIT 8

// Less than this would cost a row for nothing.
#define LEAST_WAIT (100 * NS_PER_US)
#define LEAST_QUEUE_TIME NS_PER_MS

// The poller earns CPU time as the clock runs, and can save some up for a burst of new threads.
#define CREDIT_DIVISOR 33
#define MOST_CREDIT ((int64_t)(60 * NS_PER_MS))
#define LONGEST_POLL (3 * NS_PER_MS)

#define MOST_FDS 4096

// A wait that a thread was seen in.
struct seen_wait {
    struct raw_sample sample; // to post, but for its times and frames
    struct frame_vec frames;
    uint64_t turns; // the thread's count of them, which stays the same while the wait lasts
    uint64_t first_time;
    uint64_t last_time; // 0 if there has been no sighting
    uint64_t gap_after; // until the look that found it over; 0 while it lasts
};

struct watched {
    pid_t pid;
    pid_t tid;
    int schedule_fd; // these two are -1 when not kept open
    int syscall_fd;
    uint64_t look_time;
    uint64_t next_look_time;
    uint64_t sample_time;
    uint64_t gone_time; // when a look first failed to find it

    struct task_schedule schedule; // at the last look
    int64_t blocked;               // up to the last look, and not yet posted
    uint64_t queued;               // likewise
    uint64_t blocked_gaps;         // before the looks that have found it blocked since the sighting
    struct seen_wait seen_wait;
};

MAP_TYPE(watched_map, pid_t, struct watched);

struct wait_poller {
    struct feed *feed;
    struct spaces *spaces;
    struct watched_map threads;
    struct blocked_unwinder unwinder;
    struct running_thread_vec busy;
    uint64_t start_time; // of this stretch of collection; 0 while paused
    uint64_t poll_time;
    int64_t credit;
    size_t turn; // the position of the thread that the next poll begins with
    size_t spare_fds;
};

struct wait_poller *wait_poller_create(struct feed *feed, struct spaces *spaces)
{
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    struct wait_poller *wait_poller = new_object(struct wait_poller);
    wait_poller->feed = feed;
    wait_poller->spaces = spaces;
    wait_poller->spare_fds = MIN(open_files.rlim_cur / 8, MOST_FDS);
    return wait_poller;
}

static void release(struct wait_poller *wait_poller, struct watched *thread)
{
    wait_poller->spare_fds += (size_t)(thread->schedule_fd >= 0) + (thread->syscall_fd >= 0);
    fd_release(&thread->schedule_fd);
    fd_release(&thread->syscall_fd);
    vec_deinit(&thread->seen_wait.frames);
}

void wait_poller_destroy(struct wait_poller *wait_poller)
{
    vec_foreach (entry, &wait_poller->threads)
        release(wait_poller, &entry->value);
    watched_map_deinit(&wait_poller->threads);
    blocked_unwinder_deinit(&wait_poller->unwinder);
    vec_deinit(&wait_poller->busy);
    free(wait_poller);
}

static bool read_schedule(struct wait_poller *wait_poller, struct watched *thread,
                          struct task_schedule *schedule)
{
    AUTO_FD int temporary = -1;
    int fd = procfs_keep_open(thread->pid, thread->tid, "schedstat", &wait_poller->spare_fds,
                              &thread->schedule_fd, &temporary);
    return procfs_schedule_from(fd, schedule);
}

// Whether the thread is blocked. Where payoff may not ask in what call, `call->ip` is 0.
static bool read_syscall(struct wait_poller *wait_poller, struct watched *thread,
                         struct task_syscall *call)
{
    AUTO_FD int temporary = -1;
    int fd = procfs_keep_open(thread->pid, thread->tid, "syscall", &wait_poller->spare_fds,
                              &thread->syscall_fd, &temporary);
    if (fd >= 0 && procfs_syscall_from(fd, call)) {
        resume_stub_find_call(thread->tid, call);
        return !call->is_running;
    }
    *call = (struct task_syscall){ .number = -1 };
    struct task_stat stat;
    return procfs_stat(thread->pid, thread->tid, &stat) && stat.state != 'R';
}

static void post_seen_wait(struct wait_poller *wait_poller, struct watched *thread,
                           int64_t duration, uint64_t end_time)
{
    if (duration < (int64_t)LEAST_WAIT)
        return;
    struct raw_sample sample = thread->seen_wait.sample;
    sample.time = end_time;
    sample.wait.duration = (uint64_t)duration;
    sample.frames = thread->seen_wait.frames.items;
    sample.depth = thread->seen_wait.frames.count;
    feed_sample(wait_poller->feed, &sample);
    thread->blocked -= duration;
}

// Gives the last sighting what came after it.
static void post_tail(struct wait_poller *wait_poller, struct watched *thread, int64_t duration)
{
    const struct seen_wait *seen_wait = &thread->seen_wait;
    if (seen_wait->last_time && duration > 0) {
        uint64_t end_time = MIN(seen_wait->last_time + (uint64_t)duration, clock_now());
        post_seen_wait(wait_poller, thread, duration, end_time);
    }
}

static void post_queue_time(struct wait_poller *wait_poller, struct watched *thread)
{
    if (thread->queued < LEAST_QUEUE_TIME)
        return;
    cpu_set_t allowed;
    bool is_known = sched_getaffinity(thread->tid, sizeof allowed, &allowed) == 0;
    struct raw_sample sample = {
        .time = thread->look_time,
        .pid = thread->pid,
        .tid = thread->tid,
        .cpu = -1,
        .wait = { thread->queued, STATE_RUNNABLE,
                  .allowed_cpus = is_known ? (unsigned)CPU_COUNT(&allowed) : 0 },
    };
    feed_sample(wait_poller->feed, &sample);
    thread->queued = 0;
}

// STATE_COUNT if it is no wait of the program's, as when a tracer holds the thread. One that was in
// a system call may have woken since.
static enum thread_state read_state(const struct watched *thread, const struct task_syscall *call)
{
    struct task_stat stat;
    if (!procfs_stat(thread->pid, thread->tid, &stat) || !strchr("RSDT", stat.state))
        return STATE_COUNT;
    if (stat.state == 'T')
        return STATE_SLEEP;
    bool is_select = call->number == SYS_select || call->number == SYS_pselect6;
    bool is_poll = call->number == SYS_poll || call->number == SYS_ppoll;
    if ((is_select || is_poll) && !call->first_argument) // on no descriptors
        return STATE_SLEEP;
    if (call->number >= 0)
        return syscall_wait_state((uint64_t)call->number, stat.state);
    if (stat.state == 'R')
        return STATE_COUNT;
    return call->ip ? STATE_FAULT : STATE_UNKNOWN;
}

// One call, such as fsync(), may sleep and wake many times.
static bool has_stayed(struct wait_poller *wait_poller, struct watched *thread,
                       const struct task_syscall *call)
{
    struct task_schedule schedule;
    struct task_syscall again;
    return (read_schedule(wait_poller, thread, &schedule) &&
            schedule.turns == thread->schedule.turns) ||
           (read_syscall(wait_poller, thread, &again) && again.number == call->number &&
            again.first_argument == call->first_argument && again.sp == call->sp &&
            again.ip == call->ip);
}

// False if the thread turns out not to be waiting, or has moved while its stack was read.
static bool read_wait(struct wait_poller *wait_poller, struct watched *thread,
                      const struct task_syscall *call, struct seen_wait *seen_wait)
{
    AUTO_VEC struct frame_vec frames = { 0 };
    struct address_space *space = spaces_get(wait_poller->spaces, thread->pid);
    bool is_whole =
        call->ip && blocked_stack_unwind(&wait_poller->unwinder, space, thread->tid, call, &frames);
    enum thread_state state =
        has_stayed(wait_poller, thread, call) ? read_state(thread, call) : STATE_COUNT;
    if (state == STATE_COUNT)
        return false;
    *seen_wait = (struct seen_wait){
        .sample = { .pid = thread->pid,
                    .tid = thread->tid,
                    .cpu = -1,
                    .is_in_kernel = true,
                    .is_truncated = !is_whole,
                    .has_syscall = call->number >= 0,
                    .syscall = (uint32_t)call->number,
                    .wait.state = state,
                    .access.address = call->number == SYS_futex ? call->first_argument : 0 },
        .frames = { take(&frames.items), frames.count, frames.capacity },
        .turns = thread->schedule.turns,
        .first_time = thread->look_time,
        .last_time = thread->look_time,
    };
    return true;
}

// The old and the new wait each get a share by the gap in which it ended or began.
static void replace_seen_wait(struct wait_poller *wait_poller, struct watched *thread,
                              const struct seen_wait *fresh)
{
    uint64_t gaps = thread->seen_wait.gap_after + thread->blocked_gaps;
    thread->blocked_gaps = 0;
    thread->blocked = MIN(thread->blocked, (int64_t)(MOST_GAPS_IN_SEEN_WAIT * gaps));
    double share = (double)thread->seen_wait.gap_after / (double)gaps;
    post_tail(wait_poller, thread, (int64_t)(share * (double)thread->blocked));
    vec_deinit(&thread->seen_wait.frames);
    thread->seen_wait = *fresh;
}

// Brings the thread's account up to now. A running thread's CPU time lags, and a wait in the queue
// counts only once it is over, so `blocked` is exact only while the thread is blocked.
static bool read_account(struct wait_poller *wait_poller, struct watched *thread)
{
    struct task_schedule schedule;
    if (!read_schedule(wait_poller, thread, &schedule))
        return false;
    uint64_t now = clock_now();
    uint64_t ran = schedule.cpu_time - MIN(thread->schedule.cpu_time, schedule.cpu_time);
    uint64_t queued = schedule.queue_time - MIN(thread->schedule.queue_time, schedule.queue_time);
    thread->blocked += (int64_t)(now - thread->look_time) - (int64_t)(ran + queued);
    thread->queued += queued;
    thread->schedule = schedule;
    thread->look_time = now;
    if (ran)
        vec_push(&wait_poller->busy, (struct running_thread){ thread->pid, thread->tid });
    return true;
}

static bool is_in_wait(const struct watched *thread)
{
    return thread->seen_wait.last_time && !thread->seen_wait.gap_after;
}

static void look(struct wait_poller *wait_poller, struct watched *thread)
{
    uint64_t last_time = thread->look_time;
    if (!read_account(wait_poller, thread)) {
        if (!thread->gone_time && thread->schedule.turns)
            thread->gone_time = clock_now();
        thread->next_look_time = clock_now() + SHORTEST_GAP;
        return;
    }
    uint64_t now = thread->look_time;
    uint64_t gap = MAX(now - last_time, 1);
    struct task_syscall call;
    bool is_blocked = read_syscall(wait_poller, thread, &call);
    struct seen_wait *seen_wait = &thread->seen_wait;
    if (is_in_wait(thread) && (!is_blocked || seen_wait->turns != thread->schedule.turns))
        seen_wait->gap_after = gap;

    struct seen_wait fresh;
    if (is_blocked && !is_in_wait(thread)) {
        thread->blocked_gaps += gap;
        if (read_wait(wait_poller, thread, &call, &fresh))
            replace_seen_wait(wait_poller, thread, &fresh);
    }
    uint64_t pause = SHORTEST_GAP;
    if (is_in_wait(thread)) {
        seen_wait->last_time = now;
        post_seen_wait(wait_poller, thread, thread->blocked, now);
        pause = MIN(MAX(pause, (now - seen_wait->first_time) / LOOKS_IN_WAIT), LONGEST_GAP);
    }
    thread->next_look_time = now + pause;
    post_queue_time(wait_poller, thread);
}

static void open_account(struct wait_poller *wait_poller, struct watched *thread)
{
    thread->schedule = (struct task_schedule){ 0 };
    read_schedule(wait_poller, thread, &thread->schedule);
    thread->look_time = clock_now();
    thread->next_look_time = 0;
}

// Unless it has been sampled since, a thread that was last seen waiting did so to its end.
static void close_account(struct wait_poller *wait_poller, struct watched *thread, uint64_t time)
{
    struct seen_wait *seen_wait = &thread->seen_wait;
    time = MIN(time, thread->gone_time ?: time);
    if (thread->sample_time > seen_wait->last_time)
        time = MIN(time, thread->sample_time);
    if (is_in_wait(thread))
        post_tail(wait_poller, thread, (int64_t)(time - seen_wait->last_time));
    else
        post_tail(wait_poller, thread, MIN(thread->blocked, (int64_t)seen_wait->gap_after));
    seen_wait->last_time = seen_wait->gap_after = thread->queued = thread->blocked_gaps = 0;
    thread->blocked = 0;
}

void wait_poller_begin_thread(struct wait_poller *wait_poller, pid_t pid, pid_t tid,
                              uint64_t birth_time)
{
    wait_poller_end_thread(wait_poller, tid, 0);
    struct watched *thread = watched_map_get(&wait_poller->threads, tid, NULL);
    *thread = (struct watched){
        .pid = pid, .tid = tid, .schedule_fd = -1, .syscall_fd = -1, .look_time = birth_time
    };
    if (wait_poller->start_time &&
        (birth_time < wait_poller->start_time || birth_time > clock_now()))
        open_account(wait_poller, thread);
}

void wait_poller_end_thread(struct wait_poller *wait_poller, pid_t tid, uint64_t time)
{
    struct watched *thread = watched_map_find(&wait_poller->threads, tid);
    if (!thread)
        return;
    close_account(wait_poller, thread, time);
    release(wait_poller, thread);
    watched_map_remove(&wait_poller->threads, tid);
}

void wait_poller_add_sample(struct wait_poller *wait_poller, const struct raw_sample *sample)
{
    struct watched *thread = watched_map_find(&wait_poller->threads, sample->tid);
    if (!thread)
        return;
    if (thread->sample_time <= thread->seen_wait.last_time)
        thread->sample_time = sample->time; // the first since then
    thread->next_look_time = MIN(thread->next_look_time, thread->look_time + SHORTEST_GAP);
}

void wait_poller_poll(struct wait_poller *wait_poller, uint64_t now)
{
    wait_poller->busy.count = 0;
    if (!wait_poller->start_time || now < wait_poller->poll_time + SHORTEST_GAP)
        return;
    int64_t earned = (int64_t)((now - wait_poller->poll_time) / CREDIT_DIVISOR);
    wait_poller->credit = MIN(wait_poller->credit + earned, MOST_CREDIT);
    wait_poller->poll_time = now;
    if (wait_poller->credit <= 0)
        return;

    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (size_t left = wait_poller->threads.count; left > 0; left--) {
        wait_poller->turn = (wait_poller->turn + 1) % wait_poller->threads.count;
        struct watched *thread = &wait_poller->threads.items[wait_poller->turn].value;
        if (thread->next_look_time > now + SHORTEST_GAP / 2)
            continue;
        look(wait_poller, thread);
        if (clock_read(CLOCK_THREAD_CPUTIME_ID) - before > LONGEST_POLL)
            break;
    }
    wait_poller->credit -= (int64_t)(clock_read(CLOCK_THREAD_CPUTIME_ID) - before);
}

void wait_poller_set_collecting(struct wait_poller *wait_poller, bool is_on)
{
    if (is_on == (wait_poller->start_time != 0))
        return;
    wait_poller->start_time = is_on ? clock_now() : 0;
    wait_poller->credit = MOST_CREDIT;
    vec_foreach (entry, &wait_poller->threads) {
        if (is_on) {
            open_account(wait_poller, &entry->value);
        } else {
            look(wait_poller, &entry->value);
            close_account(wait_poller, &entry->value, clock_now());
        }
    }
}

const struct running_thread_vec *wait_poller_busy_threads(const struct wait_poller *wait_poller)
{
    return &wait_poller->busy;
}
