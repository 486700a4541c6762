#include "simulate/supervise/drainers.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/vec.h"
#include "simulate/models/memory.h"

#define MOST_DRAINERS 32

// While it waits for a chunk. The queue holds several times as much.
#define NAP (50 * NS_PER_US)
#define LONGEST_IDLENESS (20 * NS_PER_MS)

// Between looks for a thread that is at work.
#define SHORTEST_REST NS_PER_MS
#define LONGEST_REST (20 * NS_PER_MS)

// A chunk or a nap that takes this long has waited for a CPU, and so has the thread. A drainer that
// loses so much of a shift leaves, and stays away for twice as long each time.
#define SLOW_STEP NS_PER_MS
#define SHIFT (40 * NS_PER_MS)
#define MOST_LOST (SHIFT / 4)
#define LONGEST_ABSENCE (2 * NS_PER_S)

// Between cores that share no cache, handing the trace over can cost more than it saves. So the
// thread is timed alone for a moment before every so many shifts, and must be no slower with help.
#define SOLO (8 * NS_PER_MS)
#define SHIFTS_BETWEEN_SOLOS 10
#define LEAST_PACE 0.95

struct backlog {
    struct drainers *drainers;
    struct guest_thread *guest;
    void *shared;
    pthread_mutex_t mutex; // held by whichever of payoff's threads drains
    atomic_bool is_closing;

    // Under the drainers' mutex.
    bool is_served;
    uint64_t activity;
    uint64_t active_time; // when that was last seen to have grown
};

struct drainers {
    unsigned cpu_count;
    unsigned most;
    VEC(pthread_t) threads;

    pthread_mutex_t mutex;
    pthread_cond_t change;
    VEC(struct backlog *) backlogs;
    bool is_ending;
};

static void drain_next(const struct backlog *backlog)
{
    struct guest_queue *queue = &backlog->guest->queue;
    uint64_t number = queue->drained;
    models_thread_drain(guest_trace(backlog->guest), backlog->shared, number,
                        queue->sizes[number % TRACE_CHUNKS]);
    atomic_store_explicit(&queue->drained, number + 1, memory_order_release);
}

// The program could have written anything there.
static bool has_queued_chunk(const struct guest_queue *queue)
{
    return queue->filled - queue->drained - 1 < TRACE_CHUNKS;
}

static bool try_to_drain(struct backlog *backlog)
{
    struct guest_queue *queue = &backlog->guest->queue;
    if (!has_queued_chunk(queue))
        return false;
    pthread_mutex_lock(&backlog->mutex);
    bool has_lock = !atomic_exchange(&queue->is_locked, true);
    bool has_chunk = has_lock && has_queued_chunk(queue);
    if (has_chunk)
        drain_next(backlog);
    if (has_lock)
        atomic_store_explicit(&queue->is_locked, false, memory_order_release);
    pthread_mutex_unlock(&backlog->mutex);
    return has_chunk;
}

void backlog_catch_up(struct backlog *backlog)
{
    struct guest_queue *queue = &backlog->guest->queue;
    pthread_mutex_lock(&backlog->mutex);
    if (atomic_exchange(&queue->is_locked, true) && has_queued_chunk(queue))
        queue->drained++;
    while (has_queued_chunk(queue))
        drain_next(backlog);
    queue->is_locked = false;
    pthread_mutex_unlock(&backlog->mutex);
}

void backlog_flush(struct backlog *backlog)
{
    struct guest_thread *guest = backlog->guest;
    backlog_catch_up(backlog);
    if (!guest->locals.is_draining)
        models_thread_drain(guest_trace(guest), backlog->shared, guest->queue.filled,
                            guest_entry_count(guest, guest->locals.cursor));
    guest_begin_chunk(guest);
}

static bool is_active(struct backlog *backlog, uint64_t now)
{
    uint64_t activity = backlog->guest->queue.activity;
    if (activity != backlog->activity)
        backlog->active_time = now;
    backlog->activity = activity;
    return now - backlog->active_time < LONGEST_IDLENESS;
}

// Gives the CPUs that the program and the drainers leave, and a thread that could use one.
static int count_spare_cpus(const struct drainers *drainers, struct backlog **unserved)
{
    int count = (int)drainers->cpu_count;
    uint64_t now = clock_now();
    vec_foreach (entry, &drainers->backlogs) {
        bool is_at_work = is_active(*entry, now);
        count -= is_at_work + (*entry)->is_served;
        if (is_at_work && !(*entry)->is_served && !(*entry)->is_closing)
            *unserved = *entry;
    }
    return count;
}

enum shift_end {
    SHIFT_DONE,
    SHIFT_NO_WORK,
    SHIFT_IN_VAIN,
};

static enum shift_end work_shift(struct backlog *backlog)
{
    uint64_t start = clock_now();
    uint64_t last_chunk = start;
    uint64_t lost = 0;
    for (uint64_t now = start; now - start < SHIFT;) {
        if (backlog->is_closing || now - last_chunk > LONGEST_IDLENESS)
            return SHIFT_NO_WORK;
        uint64_t before = now;
        bool has_drained = try_to_drain(backlog);
        if (!has_drained)
            nanosleep(&(struct timespec){ .tv_nsec = NAP }, NULL);
        now = clock_now();
        last_chunk = has_drained ? now : last_chunk;
        lost += now - before > SLOW_STEP ? now - before : 0;
        if (lost > MOST_LOST)
            return SHIFT_IN_VAIN;
    }
    return SHIFT_DONE;
}

struct lap {
    uint64_t time;
    uint64_t activity;
};

// Chunks a nanosecond since the lap began. It begins the next.
static double end_lap(const struct backlog *backlog, struct lap *lap)
{
    struct lap begun = *lap;
    *lap = (struct lap){ clock_now(), backlog->guest->queue.activity };
    return (double)(lap->activity - begun.activity) / (double)(lap->time - begun.time + 1);
}

static enum shift_end work_first_shift(struct backlog *backlog)
{
    struct lap lap = { 0 };
    end_lap(backlog, &lap);
    while (!backlog->is_closing && clock_now() - lap.time < SOLO)
        nanosleep(&(struct timespec){ .tv_nsec = SHORTEST_REST }, NULL);
    double alone = end_lap(backlog, &lap);
    backlog->guest->queue.has_drainer = true;
    enum shift_end end = work_shift(backlog);
    return end == SHIFT_DONE && end_lap(backlog, &lap) < LEAST_PACE * alone ? SHIFT_IN_VAIN : end;
}

// Called with the mutex held. Gives how long to rest; `absence` is the last after a shift in vain.
static uint64_t serve(struct drainers *drainers, struct backlog *backlog, uint64_t *absence)
{
    enum shift_end end;
    unsigned shifts = 0;
    backlog->is_served = true;
    do {
        pthread_mutex_unlock(&drainers->mutex);
        end = shifts++ ? work_shift(backlog) : work_first_shift(backlog);
        pthread_mutex_lock(&drainers->mutex);
        *absence = end == SHIFT_DONE ? *absence / 2 : *absence;
    } while (end == SHIFT_DONE && shifts < SHIFTS_BETWEEN_SOLOS &&
             count_spare_cpus(drainers, &(struct backlog *){ NULL }) >= 0);
    backlog->guest->queue.has_drainer = backlog->is_served = false;
    pthread_cond_broadcast(&drainers->change);
    if (end != SHIFT_IN_VAIN)
        return SHORTEST_REST;
    return *absence = MIN(MAX(2 * *absence, SHIFT), LONGEST_ABSENCE);
}

static void rest(struct drainers *drainers, uint64_t time)
{
    struct timespec end = ns_to_timespec(clock_now() + time);
    while (!drainers->is_ending &&
           !pthread_cond_timedwait(&drainers->change, &drainers->mutex, &end))
        continue;
}

static void *run_drainer(void *context)
{
    struct drainers *drainers = context;
    prctl(PR_SET_NAME, "drainer");
    prctl(PR_SET_TIMERSLACK, NAP / 10);
    pthread_mutex_lock(&drainers->mutex);
    for (uint64_t pause = SHORTEST_REST, absence = 0; !drainers->is_ending; rest(drainers, pause)) {
        struct backlog *backlog = NULL;
        if (count_spare_cpus(drainers, &backlog) > 0 && backlog)
            pause = serve(drainers, backlog, &absence);
        else
            pause = MIN(2 * pause, LONGEST_REST);
    }
    pthread_mutex_unlock(&drainers->mutex);
    return NULL;
}

struct drainers *drainers_create(bool may_start)
{
    struct drainers *drainers = new_object(struct drainers);
    cpu_set_t cpus;
    if (may_start && sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        drainers->cpu_count = (unsigned)CPU_COUNT(&cpus);
    drainers->most = MIN(drainers->cpu_count / 2, MOST_DRAINERS);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&drainers->change, &attributes);
    pthread_mutex_init(&drainers->mutex, NULL);
    return drainers;
}

void drainers_destroy(struct drainers *drainers)
{
    pthread_mutex_lock(&drainers->mutex);
    drainers->is_ending = true;
    pthread_cond_broadcast(&drainers->change);
    pthread_mutex_unlock(&drainers->mutex);
    vec_foreach (thread, &drainers->threads)
        pthread_join(*thread, NULL);
    vec_deinit(&drainers->threads);
    vec_deinit(&drainers->backlogs);
    free(drainers);
}

struct backlog *backlog_create(struct drainers *drainers, struct guest_thread *guest, void *shared)
{
    struct backlog *backlog = new_object(struct backlog);
    *backlog = (struct backlog){ drainers, guest, shared, .mutex = PTHREAD_MUTEX_INITIALIZER };
    pthread_mutex_lock(&drainers->mutex);
    vec_push(&drainers->backlogs, backlog);
    pthread_mutex_unlock(&drainers->mutex);
    pthread_t thread;
    if (drainers->threads.count < MIN(drainers->backlogs.count, drainers->most) &&
        thread_start(&thread, NULL, run_drainer, drainers) == 0)
        vec_push(&drainers->threads, thread);
    return backlog;
}

void backlog_destroy(struct backlog *backlog)
{
    struct drainers *drainers = backlog->drainers;
    backlog->is_closing = true;
    pthread_mutex_lock(&drainers->mutex);
    while (backlog->is_served)
        pthread_cond_wait(&drainers->change, &drainers->mutex);
    struct backlog **entry = drainers->backlogs.items;
    while (*entry != backlog)
        entry++;
    *entry = *vec_last(&drainers->backlogs);
    drainers->backlogs.count--;
    pthread_mutex_unlock(&drainers->mutex);
    free(backlog);
}
