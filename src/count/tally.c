#include "count/tally.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "record/perf/events.h"

// For all the rings of one CPU; it is within what every user may lock.
#define RING_BUDGET (384 * KIB)
#define LARGEST_RING (64 * KIB)

// An inherited event can have a ring only if it is bound to a CPU. Each has its own, because the
// kernel keeps apart only the threads that write for one event.
struct open_counter {
    int fd;
    uint32_t position; // in the plan
    struct ring ring;
};

struct thread_readings {
    pid_t pid;
    struct board_reading of[PLAN_MOST_COUNTERS];
};

MAP_TYPE(thread_reading_map, pid_t, struct thread_readings);

struct program_tally {
    const struct event_plan *plan;
    pid_t pid;
    int anchor_fd;
    VEC(struct open_counter) counters;
    struct thread_reading_map ended;
    bool lacks_threads;
};

void program_tally_destroy(struct program_tally *tally)
{
    vec_foreach (counter, &tally->counters) {
        ring_deinit(&counter->ring);
        close(counter->fd);
    }
    fd_release(&tally->anchor_fd);
    vec_deinit(&tally->counters);
    thread_reading_map_deinit(&tally->ended);
    free(tally);
}

// An event that is not inherited keeps the kernel from swapping the first thread's with a child's.
static int open_anchor(pid_t pid)
{
    struct perf_event_attr dummy = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    return perf_open(&dummy, pid, -1);
}

static size_t ring_size(const struct event_plan *plan)
{
    size_t size = LARGEST_RING;
    while (size * plan->counters.count > RING_BUDGET)
        size /= 2;
    return size;
}

static struct error *open_on_cpu(struct program_tally *tally, const struct perf_event_attr *model,
                                 uint32_t cpu)
{
    const struct event_plan *plan = tally->plan;
    int fds[PLAN_MOST_COUNTERS];
    for (uint32_t i = 0; i < plan->counters.count; i++) {
        const struct counter *counter = &plan->counters.items[i];
        if (!counter_runs_on(counter, cpu))
            continue;
        struct perf_event_attr attr = counter_attr(counter, model);
        fds[i] = perf_open_in_group(&attr, tally->pid, (int)cpu,
                                    counter->leader < i ? fds[counter->leader] : -1);
        if (fds[i] < 0)
            return error_wrap(perf_refusal(errno), "cannot count %s",
                              plan->events.items[counter->event].name);
        struct open_counter *opened =
            vec_push(&tally->counters, (struct open_counter){ fds[i], .position = i });
        tally->lacks_threads |= !succeeded(ring_map(&opened->ring, fds[i], ring_size(plan)));
    }
    return NULL;
}

struct error *program_tally_create(const struct event_plan *plan, pid_t pid, bool starts_at_once,
                                   struct program_tally **result)
{
    AUTO_PTR(program_tally_destroy) struct program_tally *tally = new_object(struct program_tally);
    *tally = (struct program_tally){ .plan = plan, .pid = pid, .anchor_fd = open_anchor(pid) };
    struct perf_event_attr model = {
        .disabled = true,
        .enable_on_exec = starts_at_once,
        .inherit = true,
        .inherit_stat = true,
    };
    AUTO_VEC struct u32_vec cpus = { 0 };
    events_list_cpus(&cpus);
    vec_foreach (cpu, &cpus)
        TRY(open_on_cpu(tally, &model, *cpu));
    *result = take(&tally);
    return NULL;
}

void program_tally_set_collecting(struct program_tally *tally, bool is_on)
{
    // Last to first, so that a group starts whole when its leader does.
    for (size_t i = tally->counters.count; i--;)
        ioctl(tally->counters.items[i].fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
              0);
}

// A counter on one CPU is enabled wherever its thread runs, but runs only there.
static void add_cpu(struct board_reading *sum, struct board_reading on_cpu)
{
    sum->count += on_cpu.count;
    sum->enabled = MAX(sum->enabled, on_cpu.enabled);
    sum->running += on_cpu.running;
}

static void take_record(struct program_tally *tally, size_t counter, struct cursor record)
{
    if (cursor_u32(&record) != PERF_RECORD_READ) {
        tally->lacks_threads = true; // the only other kind tells of a loss
        return;
    }
    cursor_u32(&record); // the rest of the header
    pid_t pid = (pid_t)cursor_u32(&record);
    struct thread_readings *thread =
        thread_reading_map_get(&tally->ended, (pid_t)cursor_u32(&record), NULL);
    thread->pid = pid;
    struct board_reading reading = { .count = cursor_u64(&record) };
    reading.enabled = cursor_u64(&record);
    reading.running = cursor_u64(&record);
    add_cpu(&thread->of[counter], reading);
}

void program_tally_poll(struct program_tally *tally)
{
    for (size_t i = 0; i < tally->counters.count && !tally->lacks_threads; i++) {
        struct ring *ring = &tally->counters.items[i].ring;
        ring_look(ring);
        tally->lacks_threads |= ring->head - ring->tail > ring->size - KIB;
        for (struct cursor record; ring_peek(ring, &record); ring_advance(ring))
            take_record(tally, tally->counters.items[i].position, record);
    }
}

static void add_events(const struct program_tally *tally, const struct board_reading *readings,
                       pid_t tid, struct readout *readout)
{
    for (uint32_t event = 0; event < tally->plan->events.count; event++) {
        struct figure_reading figure = event_reading(tally->plan, event, readings);
        figure.tid = tid;
        readout_add(readout, figure);
    }
}

static void subtract(struct board_reading *rest, const struct board_reading *part)
{
    rest->count -= MIN(rest->count, part->count);
    rest->enabled -= MIN(rest->enabled, part->enabled);
    rest->running -= MIN(rest->running, part->running);
}

// A counter hangs up once every thread that it counted has ended.
static bool has_survivors(const struct program_tally *tally)
{
    struct pollfd counter = { tally->counters.items[0].fd, 0, 0 };
    return poll(&counter, 1, 0) == 0;
}

bool program_tally_read(struct program_tally *tally, struct readout *readout)
{
    bool is_rest_mixed = tally->counters.count && has_survivors(tally);
    program_tally_poll(tally);
    struct board_reading rest[PLAN_MOST_COUNTERS] = { 0 };
    vec_foreach (counter, &tally->counters) {
        struct board_reading reading;
        if (read(counter->fd, &reading, sizeof reading) == sizeof reading)
            add_cpu(&rest[counter->position], reading);
    }
    add_events(tally, rest, 0, readout);
    readout_add_thread(readout, tally->pid, tally->pid);
    if (tally->lacks_threads || !tally->counters.count)
        return !tally->lacks_threads;

    vec_foreach (thread, &tally->ended) {
        readout_add_thread(readout, thread->value.pid, thread->key);
        add_events(tally, thread->value.of, thread->key, readout);
        for (size_t i = 0; i < tally->plan->counters.count; i++)
            subtract(&rest[i], &thread->value.of[i]);
    }
    if (!is_rest_mixed)
        add_events(tally, rest, tally->pid, readout);
    return !is_rest_mixed;
}
