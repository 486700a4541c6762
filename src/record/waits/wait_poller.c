#include "record/waits/wait_poller.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "record/waits/blocked_stack.h"
#include "record/waits/syscalls.h"

// A thread that stays in one wait is looked at less and less often.
#define SHORTEST_GAP (7 * NS_PER_MS)
#define LONGEST_GAP (250 * NS_PER_MS)
#define LOOKS_IN_WAIT 32

// A sighting speaks for no more than this many gaps. Beyond that the time is more likely to have
// been stolen by a hypervisor, and stays unknown.
#define MOST_GAPS_IN_SIGHTING 8

// Less than this would cost a row for nothing.
#define LEAST_WAIT (100 * NS_PER_US)
#define LEAST_QUEUE_TIME NS_PER_MS

// The lookout earns CPU time as the clock runs, and can save some up for a burst of new threads.
#define CREDIT_DIVISOR 33
#define MOST_CREDIT ((int64_t)(60 * NS_PER_MS))
#define LONGEST_POLL (3 * NS_PER_MS)

#define MOST_FDS 4096

// A wait that a thread was seen in.
struct sighting {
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
    struct sighting sighting;
};

MAP_TYPE(watched_map, pid_t, struct watched);

struct lookout {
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

struct lookout *lookout_create(struct feed *feed, struct spaces *spaces)
{
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    struct lookout *lookout = new_object(struct lookout);
    lookout->feed = feed;
    lookout->spaces = spaces;
    lookout->spare_fds = MIN(open_files.rlim_cur / 8, MOST_FDS);
    return lookout;
}

static void release(struct lookout *lookout, struct watched *thread)
{
    lookout->spare_fds += (size_t)(thread->schedule_fd >= 0) + (thread->syscall_fd >= 0);
    fd_release(&thread->schedule_fd);
    fd_release(&thread->syscall_fd);
    vec_deinit(&thread->sighting.frames);
}

void lookout_destroy(struct lookout *lookout)
{
    vec_foreach (entry, &lookout->threads)
        release(lookout, &entry->value);
    watched_map_deinit(&lookout->threads);
    blocked_unwinder_deinit(&lookout->unwinder);
    vec_deinit(&lookout->busy);
    free(lookout);
}

static bool read_schedule(struct lookout *lookout, struct watched *thread,
                          struct task_schedule *schedule)
{
    AUTO_FD int temporary = -1;
    int fd = procfs_keep_open(thread->pid, thread->tid, "schedstat", &lookout->spare_fds,
                              &thread->schedule_fd, &temporary);
    return procfs_schedule_from(fd, schedule);
}

// Whether the thread is blocked. Where payoff may not ask in what call, `call->ip` is 0.
static bool read_syscall(struct lookout *lookout, struct watched *thread, struct task_syscall *call)
{
    AUTO_FD int temporary = -1;
    int fd = procfs_keep_open(thread->pid, thread->tid, "syscall", &lookout->spare_fds,
                              &thread->syscall_fd, &temporary);
    if (fd >= 0 && procfs_syscall_from(fd, call))
        return !call->is_running;
    *call = (struct task_syscall){ .number = -1 };
    struct task_stat stat;
    return procfs_stat(thread->pid, thread->tid, &stat) && stat.state != 'R';
}

static void post_sighting(struct lookout *lookout, struct watched *thread, int64_t duration,
                          uint64_t end_time)
{
    if (duration < (int64_t)LEAST_WAIT)
        return;
    struct raw_sample sample = thread->sighting.sample;
    sample.time = end_time;
    sample.wait.duration = (uint64_t)duration;
    sample.frames = thread->sighting.frames.items;
    sample.depth = thread->sighting.frames.count;
    feed_sample(lookout->feed, &sample);
    thread->blocked -= duration;
}

// Gives the last sighting what came after it.
static void post_tail(struct lookout *lookout, struct watched *thread, int64_t duration)
{
    const struct sighting *sighting = &thread->sighting;
    if (sighting->last_time && duration > 0) {
        uint64_t end_time = MIN(sighting->last_time + (uint64_t)duration, clock_now());
        post_sighting(lookout, thread, duration, end_time);
    }
}

static void post_queue_time(struct lookout *lookout, struct watched *thread)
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
    feed_sample(lookout->feed, &sample);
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
static bool has_stayed(struct lookout *lookout, struct watched *thread,
                       const struct task_syscall *call)
{
    struct task_schedule schedule;
    struct task_syscall again;
    return (read_schedule(lookout, thread, &schedule) &&
            schedule.turns == thread->schedule.turns) ||
           (read_syscall(lookout, thread, &again) && again.number == call->number &&
            again.first_argument == call->first_argument && again.sp == call->sp &&
            again.ip == call->ip);
}

// False if the thread turns out not to be waiting, or has moved while its stack was read.
static bool sight(struct lookout *lookout, struct watched *thread, const struct task_syscall *call,
                  struct sighting *sighting)
{
    AUTO_VEC struct frame_vec frames = { 0 };
    struct address_space *space = spaces_get(lookout->spaces, thread->pid);
    bool is_whole =
        call->ip && blocked_stack_unwind(&lookout->unwinder, space, thread->tid, call, &frames);
    enum thread_state state =
        has_stayed(lookout, thread, call) ? read_state(thread, call) : STATE_COUNT;
    if (state == STATE_COUNT)
        return false;
    *sighting = (struct sighting){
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
static void replace_sighting(struct lookout *lookout, struct watched *thread,
                             const struct sighting *fresh)
{
    uint64_t gaps = thread->sighting.gap_after + thread->blocked_gaps;
    thread->blocked_gaps = 0;
    thread->blocked = MIN(thread->blocked, (int64_t)(MOST_GAPS_IN_SIGHTING * gaps));
    double share = (double)thread->sighting.gap_after / (double)gaps;
    post_tail(lookout, thread, (int64_t)(share * (double)thread->blocked));
    vec_deinit(&thread->sighting.frames);
    thread->sighting = *fresh;
}

// Brings the thread's account up to now. A running thread's CPU time lags, and a wait in the queue
// counts only once it is over, so `blocked` is exact only while the thread is blocked.
static bool read_account(struct lookout *lookout, struct watched *thread)
{
    struct task_schedule schedule;
    if (!read_schedule(lookout, thread, &schedule))
        return false;
    uint64_t now = clock_now();
    uint64_t ran = schedule.cpu_time - MIN(thread->schedule.cpu_time, schedule.cpu_time);
    uint64_t queued = schedule.queue_time - MIN(thread->schedule.queue_time, schedule.queue_time);
    thread->blocked += (int64_t)(now - thread->look_time) - (int64_t)(ran + queued);
    thread->queued += queued;
    thread->schedule = schedule;
    thread->look_time = now;
    if (ran)
        vec_push(&lookout->busy, (struct running_thread){ thread->pid, thread->tid });
    return true;
}

static bool is_in_wait(const struct watched *thread)
{
    return thread->sighting.last_time && !thread->sighting.gap_after;
}

static void look(struct lookout *lookout, struct watched *thread)
{
    uint64_t last_time = thread->look_time;
    if (!read_account(lookout, thread)) {
        if (!thread->gone_time && thread->schedule.turns)
            thread->gone_time = clock_now();
        thread->next_look_time = clock_now() + SHORTEST_GAP;
        return;
    }
    uint64_t now = thread->look_time;
    uint64_t gap = MAX(now - last_time, 1);
    struct task_syscall call;
    bool is_blocked = read_syscall(lookout, thread, &call);
    struct sighting *sighting = &thread->sighting;
    if (is_in_wait(thread) && (!is_blocked || sighting->turns != thread->schedule.turns))
        sighting->gap_after = gap;

    struct sighting fresh;
    if (is_blocked && !is_in_wait(thread)) {
        thread->blocked_gaps += gap;
        if (sight(lookout, thread, &call, &fresh))
            replace_sighting(lookout, thread, &fresh);
    }
    uint64_t pause = SHORTEST_GAP;
    if (is_in_wait(thread)) {
        sighting->last_time = now;
        post_sighting(lookout, thread, thread->blocked, now);
        pause = MIN(MAX(pause, (now - sighting->first_time) / LOOKS_IN_WAIT), LONGEST_GAP);
    }
    thread->next_look_time = now + pause;
    post_queue_time(lookout, thread);
}

static void open_account(struct lookout *lookout, struct watched *thread)
{
    thread->schedule = (struct task_schedule){ 0 };
    read_schedule(lookout, thread, &thread->schedule);
    thread->look_time = clock_now();
    thread->next_look_time = 0;
}

// Unless it has been sampled since, a thread that was last seen waiting did so to its end.
static void close_account(struct lookout *lookout, struct watched *thread, uint64_t time)
{
    struct sighting *sighting = &thread->sighting;
    time = MIN(time, thread->gone_time ?: time);
    if (thread->sample_time > sighting->last_time)
        time = MIN(time, thread->sample_time);
    if (is_in_wait(thread))
        post_tail(lookout, thread, (int64_t)(time - sighting->last_time));
    else
        post_tail(lookout, thread, MIN(thread->blocked, (int64_t)sighting->gap_after));
    sighting->last_time = sighting->gap_after = thread->queued = thread->blocked_gaps = 0;
    thread->blocked = 0;
}

void lookout_begin_thread(struct lookout *lookout, pid_t pid, pid_t tid, uint64_t birth_time)
{
    lookout_end_thread(lookout, tid, 0);
    struct watched *thread = watched_map_get(&lookout->threads, tid, NULL);
    *thread = (struct watched){
        .pid = pid, .tid = tid, .schedule_fd = -1, .syscall_fd = -1, .look_time = birth_time
    };
    if (lookout->start_time && (birth_time < lookout->start_time || birth_time > clock_now()))
        open_account(lookout, thread);
}

void lookout_end_thread(struct lookout *lookout, pid_t tid, uint64_t time)
{
    struct watched *thread = watched_map_find(&lookout->threads, tid);
    if (!thread)
        return;
    close_account(lookout, thread, time);
    release(lookout, thread);
    watched_map_remove(&lookout->threads, tid);
}

void lookout_add_sample(struct lookout *lookout, const struct raw_sample *sample)
{
    struct watched *thread = watched_map_find(&lookout->threads, sample->tid);
    if (!thread)
        return;
    if (thread->sample_time <= thread->sighting.last_time)
        thread->sample_time = sample->time; // the first since then
    thread->next_look_time = MIN(thread->next_look_time, thread->look_time + SHORTEST_GAP);
}

void lookout_poll(struct lookout *lookout, uint64_t now)
{
    lookout->busy.count = 0;
    if (!lookout->start_time || now < lookout->poll_time + SHORTEST_GAP)
        return;
    int64_t earned = (int64_t)((now - lookout->poll_time) / CREDIT_DIVISOR);
    lookout->credit = MIN(lookout->credit + earned, MOST_CREDIT);
    lookout->poll_time = now;
    if (lookout->credit <= 0)
        return;

    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (size_t left = lookout->threads.count; left > 0; left--) {
        lookout->turn = (lookout->turn + 1) % lookout->threads.count;
        struct watched *thread = &lookout->threads.items[lookout->turn].value;
        if (thread->next_look_time > now + SHORTEST_GAP / 2)
            continue;
        look(lookout, thread);
        if (clock_read(CLOCK_THREAD_CPUTIME_ID) - before > LONGEST_POLL)
            break;
    }
    lookout->credit -= (int64_t)(clock_read(CLOCK_THREAD_CPUTIME_ID) - before);
}

void lookout_set_collecting(struct lookout *lookout, bool is_on)
{
    if (is_on == (lookout->start_time != 0))
        return;
    lookout->start_time = is_on ? clock_now() : 0;
    lookout->credit = MOST_CREDIT;
    vec_foreach (entry, &lookout->threads) {
        if (is_on) {
            open_account(lookout, &entry->value);
        } else {
            look(lookout, &entry->value);
            close_account(lookout, &entry->value, clock_now());
        }
    }
}

const struct running_thread_vec *lookout_busy_threads(const struct lookout *lookout)
{
    return &lookout->busy;
}
