#include "collect/sample/perf/events.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "collect/sample/perf/ring.h"

#define MAX_RING_SIZE (4 * MIB)
#define MAX_ALL_RINGS_SIZE (64 * MIB)
#define MIN_RING_SIZE (16 * KIB)
#define TOTALS_RING_SIZE (16 * KIB)

// A ring should hold this much time, for the reader may have to wait for a busy CPU.
#define RING_SPAN (100 * NS_PER_MS)

// A record's size has 16 bits, and the other fields need room too.
#define MAX_STACK_COPY (62 * KIB)
#define MIN_STACK_COPY (4 * KIB)

// The kernel's timer will not go faster.
#define MIN_PERIOD (10 * NS_PER_US)

// The general registers, IP and flags. The kernel refuses the data segment registers.
#define USER_REGS_MASK 0xff03ff

#define MAX_CPUS 8192

struct source {
    int fd;
    const struct perf_event_attr *attr;
    struct ring ring;
    bool has_hung_up;
    struct perf_record next; // while draining: the oldest record in the ring
};

struct events {
    struct perf_event_attr sampling;
    struct perf_event_attr counting;
    size_t ring_size;
    VEC(struct source) sources;
    VEC(struct source *) due;
    VEC(struct pollfd) polled;
};

// Parses a list such as "0-3,8".
static void parse_cpu_list(const char *text, struct u32_vec *cpus)
{
    for (;;) {
        char *end;
        unsigned long first = strtoul(text, &end, 10);
        if (end == text)
            return;
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < MAX_CPUS; cpu++)
            vec_push(cpus, (uint32_t)cpu);
        text = end + (*end == ',');
    }
}

static void list_online_cpus(struct u32_vec *cpus)
{
    AUTO(strbuf_deinit) struct strbuf list = { 0 };
    if (!succeeded(file_read("/sys/devices/system/cpu/online", 64 * KIB, &list)))
        strbuf_printf(&list, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    parse_cpu_list(strbuf_text(&list), cpus);
}

static struct perf_event_attr inherited_clock_attr(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .disabled = true,
        .enable_on_exec = true,
        .inherit = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

static struct perf_event_attr sampling_attr(unsigned rate, struct perf_access access)
{
    struct perf_event_attr attr = inherited_clock_attr();
    attr.sample_period = MAX(NS_PER_S / rate, MIN_PERIOD);
    attr.sample_type |= PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = USER_REGS_MASK;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
    attr.watermark = true;
    if (access.counts_lost)
        attr.read_format = PERF_FORMAT_LOST;
    if (access.sees_kernel) {
        attr.exclude_kernel = false;
        attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
        attr.exclude_callchain_user = true;
    }
    return attr;
}

// Every sample takes the whole copy's room in the ring, however shallow the stack is.
static size_t room_for_each_sample(const struct events *events)
{
    return events->ring_size / MAX(RING_SPAN / events->sampling.sample_period, 1);
}

static void size_rings(struct events *events, size_t size)
{
    events->ring_size = size;
    size_t copy = MIN(MAX(room_for_each_sample(events), MIN_STACK_COPY), MAX_STACK_COPY);
    events->sampling.sample_stack_user = (uint32_t)(MIN(copy, size / 8) / 8 * 8);
    events->sampling.wakeup_watermark = (uint32_t)(size / 4);
}

static void close_sources(struct events *events)
{
    vec_foreach (source, &events->sources) {
        ring_deinit(&source->ring);
        close(source->fd);
    }
    events->sources.count = 0;
}

static struct error *add_source(struct events *events, const struct perf_event_attr *attr,
                                pid_t pid, int cpu, size_t ring_size)
{
    AUTO_FD int fd = perf_open(attr, pid, cpu);
    if (fd < 0) {
        struct error *refusal = perf_refusal(errno);
        refusal->errnum = 0; // its EPERM is not the one that a smaller ring would mend
        return refusal;
    }
    struct source source = { .attr = attr };
    TRY(ring_map(&source.ring, fd, ring_size));
    source.fd = take_fd(&fd);
    vec_push(&events->sources, source);
    return NULL;
}

// The totals have rings of their own because a thread writes to all of them from the CPU that it
// ends on, and the kernel does not guard a ring against a sample from another CPU meanwhile.
//
// The order is the one that children get: on a switch between related threads, the kernel pairs
// their events off by position to keep each one's count its own.
static struct error *open_on_cpus(struct events *events, pid_t pid, const struct u32_vec *cpus)
{
    vec_foreach (cpu, cpus) {
        TRY(add_source(events, &events->sampling, pid, (int)*cpu, events->ring_size));
        TRY(add_source(events, &events->counting, pid, (int)*cpu, TOTALS_RING_SIZE));
    }
    return NULL;
}

static struct error *open_largest_rings(struct events *events, pid_t pid)
{
    AUTO_VEC struct u32_vec cpus = { 0 };
    list_online_cpus(&cpus);
    size_t size = MAX_RING_SIZE;
    while (size * cpus.count > MAX_ALL_RINGS_SIZE && size > MIN_RING_SIZE)
        size /= 2;

    for (;; size /= 2) {
        size_rings(events, size);
        struct error *error = open_on_cpus(events, pid, &cpus);
        if (!error || (error->errnum != EPERM && error->errnum != ENOMEM))
            return error;
        if (size == MIN_RING_SIZE)
            return error_advise(error, "Raise the limit on locked memory with ulimit -l, or stop "
                                       "other profilers, which share it");
        error_destroy(error);
        close_sources(events);
    }
}

struct error *events_create(pid_t pid, unsigned rate, struct perf_access access,
                            struct events **result)
{
    AUTO_PTR(events_destroy) struct events *events = new_object(struct events);
    events->sampling = sampling_attr(rate, access);
    events->counting = inherited_clock_attr();
    events->counting.inherit_stat = true;
    TRY(open_largest_rings(events, pid));
    *result = take(&events);
    return NULL;
}

void events_destroy(struct events *events)
{
    close_sources(events);
    vec_deinit(&events->sources);
    vec_deinit(&events->due);
    vec_deinit(&events->polled);
    free(events);
}

uint64_t events_period(const struct events *events)
{
    return events->sampling.sample_period;
}

size_t events_ring_size(const struct events *events)
{
    return events->ring_size;
}

bool events_are_cramped(const struct events *events)
{
    return events->ring_size < MAX_RING_SIZE && room_for_each_sample(events) < MIN_STACK_COPY;
}

bool events_wait(struct events *events, int other_fd, uint64_t timeout)
{
    events->polled.count = 0;
    vec_foreach (source, &events->sources)
        vec_push(&events->polled,
                 (struct pollfd){ source->has_hung_up ? -1 : source->fd, POLLIN, 0 });
    vec_push(&events->polled, (struct pollfd){ other_fd, POLLIN, 0 });

    struct timespec limit = ns_to_timespec(timeout);
    if (ppoll(events->polled.items, events->polled.count, &limit, NULL) <= 0)
        return false;
    for (size_t i = 0; i < events->sources.count; i++)
        events->sources.items[i].has_hung_up |= events->polled.items[i].revents & POLLHUP;
    return vec_last(&events->polled)->revents;
}

// The moments just before and just after the rings' heads were read.
struct look {
    uint64_t start;
    uint64_t end;
};

// A lost total is no lost sample: its time is still in events_cpu_time().
static bool is_wanted(const struct source *source)
{
    return !source->attr->inherit_stat || source->next.type == PERF_RECORD_READ;
}

// A record from before the look has all its causes in view, whichever rings they are in. A later
// one may not, and waits. None can be from after the look unless a time namespace sets our clock
// apart from the kernel's, and then waiting would not help.
static bool load_due_record(struct source *source, struct look look)
{
    struct cursor bytes;
    while (ring_peek(&source->ring, &bytes)) {
        if (perf_record_parse(bytes, source->attr, &source->next) && is_wanted(source))
            return source->next.time <= look.start || source->next.time > look.end;
        ring_advance(&source->ring);
    }
    return false;
}

static struct source **oldest_due(const struct events *events)
{
    struct source **oldest = events->due.items;
    vec_foreach (source, &events->due) {
        if ((*source)->next.time < (*oldest)->next.time)
            oldest = source;
    }
    return oldest;
}

void events_drain(struct events *events,
                  void (*handle)(void *context, const struct perf_record *record), void *context)
{
    struct look look = { .start = clock_now() };
    vec_foreach (source, &events->sources)
        ring_look(&source->ring);
    look.end = clock_now();

    vec_foreach (source, &events->sources) {
        if (load_due_record(source, look))
            vec_push(&events->due, source);
    }
    while (events->due.count) {
        struct source **source = oldest_due(events);
        handle(context, &(*source)->next);
        ring_advance(&(*source)->ring);
        if (!load_due_record(*source, look))
            *source = vec_pop(&events->due);
    }
}

void events_stop(struct events *events)
{
    vec_foreach (source, &events->sources)
        ioctl(source->fd, PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t events_lost(const struct events *events)
{
    uint64_t lost = 0;
    vec_foreach (source, &events->sources) {
        struct {
            uint64_t count;
            uint64_t lost;
        } values;
        if (source->attr->read_format == PERF_FORMAT_LOST &&
            read(source->fd, &values, sizeof values) == sizeof values)
            lost += values.lost;
    }
    return lost;
}

uint64_t events_cpu_time(const struct events *events)
{
    uint64_t cpu_time = 0;
    vec_foreach (source, &events->sources) {
        uint64_t count;
        if (source->attr == &events->counting &&
            read(source->fd, &count, sizeof count) == sizeof count)
            cpu_time += count;
    }
    return cpu_time;
}
