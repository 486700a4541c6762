#include "record/perf/events.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"

#define MAX_RING_SIZE (4 * MIB)
#define MAX_ALL_RINGS_SIZE (64 * MIB)
#define MIN_RING_SIZE (16 * KIB)
#define TOTALS_RING_SIZE (16 * KIB)

// A ring should hold this much time, for the reader may have to wait for a busy CPU.
#define RING_SPAN (100 * NS_PER_MS)
#define WIDE_RING_SPAN (20 * NS_PER_MS) // will do for as long as the reader keeps up

// A record's size has 16 bits, and the other fields need room too.
#define MAX_STACK_COPY (62 * KIB)
#define MIN_STACK_COPY (4 * KIB)

// The kernel's timer will not go faster.
#define MIN_PERIOD (10 * NS_PER_US)

// The general registers, IP and flags. The kernel refuses the data segment registers.
#define USER_REGS_MASK 0xff03ff

#define MAX_CPUS 8192

// The fields that every record in a CPU's ring has, whichever event wrote it.
#define COMMON_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU)

struct event {
    int fd;
    const struct perf_event_attr *attr;
};

struct events {
    struct events_options options;
    struct perf_event_attr sampling;
    struct perf_event_attr wide_sampling;
    struct perf_event_attr tracking;
    struct perf_event_attr counting;
    bool is_collecting;
    bool is_wide;
    size_t ring_size;
    struct u32_vec cpus;
    struct stream stream; // for each CPU, the ring for samples and then any for totals
    VEC(struct event) opened;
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

void events_list_cpus(struct u32_vec *cpus)
{
    AUTO(strbuf_deinit) struct strbuf list = { 0 };
    if (!succeeded(file_read("/sys/devices/system/cpu/online", 64 * KIB, &list)))
        strbuf_printf(&list, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    parse_cpu_list(strbuf_text(&list), cpus);
}

static bool counts_threads(const struct events *events)
{
    return events->options.scope == WATCH_PROGRAM;
}

static struct perf_event_attr clock_attr(const struct events_options *options)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_type = COMMON_FIELDS,
        .disabled = true,
        .enable_on_exec = options->scope == WATCH_PROGRAM && options->starts_at_once,
        .inherit = options->scope != WATCH_SYSTEM,
        .exclude_kernel = true,
        .exclude_hv = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

static struct perf_event_attr sampling_attr(const struct events_options *options)
{
    struct perf_event_attr attr = clock_attr(options);
    attr.sample_period = MAX(NS_PER_S / options->rate, MIN_PERIOD);
    attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = USER_REGS_MASK;
    attr.exclude_idle = true;
    attr.watermark = true;
    if (options->triggers)
        attr.sample_type |= triggers_fields(options->triggers);
    attr.exclude_callchain_user = true;
    attr.exclude_callchain_kernel = !options->access.sees_kernel; // or a new kernel refuses it
    attr.read_format = options->access.counts_lost ? PERF_FORMAT_LOST : 0;
    if (options->access.sees_kernel) {
        attr.exclude_kernel = false;
        attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
    }
    return attr;
}

static struct perf_event_attr tracking_attr(const struct events_options *options)
{
    struct perf_event_attr attr = clock_attr(options);
    attr.enable_on_exec = options->scope == WATCH_PROGRAM;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
    attr.read_format = options->access.counts_lost ? PERF_FORMAT_LOST : 0;
    return attr;
}

// Every sample takes the whole copy's room in the ring, however shallow the stack is.
static size_t room_for_each_sample(const struct events *events, uint64_t span)
{
    return events->ring_size / MAX(span / events->sampling.sample_period, 1);
}

static uint32_t copy_size(const struct events *events, uint64_t span)
{
    size_t copy = MIN(MAX(room_for_each_sample(events, span), MIN_STACK_COPY), MAX_STACK_COPY);
    return (uint32_t)(MIN(copy, events->ring_size / 8) / 8 * 8);
}

static void size_rings(struct events *events, size_t size)
{
    events->ring_size = size;
    events->sampling.sample_stack_user = copy_size(events, RING_SPAN);
    events->sampling.wakeup_watermark = (uint32_t)(size / 4);
    events->wide_sampling = events->sampling;
    events->wide_sampling.sample_stack_user = copy_size(events, WIDE_RING_SPAN);
    events->wide_sampling.enable_on_exec = false;
}

// With -p, every event costs a descriptor for each thread and CPU.
static bool has_wide_sampling(const struct events *events)
{
    return events->options.scope != WATCH_PROCESS && !events->options.omits_timer &&
           events->sampling.sample_stack_user < events->wide_sampling.sample_stack_user;
}

// A ring belongs to an event of payoff's own that never runs, so it outlives every sampled thread.
static struct error *add_ring(struct events *events, const struct perf_event_attr *attr,
                              uint32_t cpu, size_t size)
{
    struct perf_event_attr dormant = *attr;
    dormant.inherit = dormant.inherit_stat = dormant.enable_on_exec = false;
    int fd = perf_open(&dormant, 0, (int)cpu);
    if (fd < 0) {
        struct error *refusal = perf_refusal(errno);
        refusal->errnum = 0; // its EPERM is not the one that a smaller ring would mend
        return refusal;
    }
    return stream_add(&events->stream, fd, attr, size);
}

// The totals have rings of their own because a thread writes to all of them from the CPU that it
// ends on, and the kernel does not guard a ring against a sample from another CPU meanwhile.
static struct error *add_rings(struct events *events)
{
    vec_foreach (cpu, &events->cpus) {
        TRY(add_ring(events, &events->sampling, *cpu, events->ring_size));
        if (counts_threads(events))
            TRY(add_ring(events, &events->counting, *cpu, TOTALS_RING_SIZE));
    }
    return NULL;
}

static struct error *add_largest_rings(struct events *events)
{
    size_t size = MAX_RING_SIZE;
    while (size * events->cpus.count > MAX_ALL_RINGS_SIZE && size > MIN_RING_SIZE)
        size /= 2;

    for (;; size /= 2) {
        size_rings(events, size);
        struct error *error = add_rings(events);
        if (!error || (error->errnum != EPERM && error->errnum != ENOMEM))
            return error;
        if (size == MIN_RING_SIZE)
            return error_advise(error, "Raise the limit on locked memory with ulimit -l, or stop "
                                       "other profilers, which share it");
        error_destroy(error);
        stream_deinit(&events->stream);
    }
}

struct error *events_create(const struct events_options *options, struct events **result)
{
    AUTO_PTR(events_destroy) struct events *events = new_object(struct events);
    events->options = *options;
    events->sampling = sampling_attr(options);
    events->tracking = tracking_attr(options);
    events->counting = clock_attr(options);
    events->counting.inherit_stat = true;
    events->is_collecting = events->sampling.enable_on_exec;
    events_list_cpus(&events->cpus);
    TRY(add_largest_rings(events));
    *result = take(&events);
    return NULL;
}

void events_close(struct events *events)
{
    vec_foreach (event, &events->opened)
        close(event->fd);
    vec_deinit(&events->opened);
}

void events_destroy(struct events *events)
{
    events_close(events);
    stream_deinit(&events->stream);
    vec_deinit(&events->cpus);
    free(events);
}

static bool add_event(struct events *events, const struct perf_event_attr *attr, pid_t tid,
                      uint32_t cpu, const struct stream_source *ring)
{
    int fd = perf_open(attr, tid, (int)cpu);
    if (fd < 0)
        return false;
    vec_push(&events->opened, (struct event){ fd, attr });
    bool starts_now = attr == &events->tracking && !attr->enable_on_exec;
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 &&
           (!starts_now || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0);
}

static bool add_sampling_and_tracking(struct events *events, pid_t tid, uint32_t cpu,
                                      const struct stream_source *ring)
{
    const struct events_options *options = &events->options;
    size_t first = events->opened.count;
    if ((!options->omits_timer && !add_event(events, &events->sampling, tid, cpu, ring)) ||
        (has_wide_sampling(events) && !add_event(events, &events->wide_sampling, tid, cpu, ring)) ||
        !add_event(events, &events->tracking, tid, cpu, ring))
        return false;
    struct trigger_site site = { &events->sampling, tid, cpu, ring->fd,
                                 events->opened.items[first].fd };
    return !options->triggers || triggers_open(options->triggers, &site);
}

// The order is the one that children get: on a switch between related threads, the kernel pairs
// their events off by position to keep each one's count its own.
int events_add(struct events *events, pid_t tid)
{
    const struct stream_source *ring = events->stream.sources.items;
    vec_foreach (cpu, &events->cpus) {
        if (!add_sampling_and_tracking(events, tid, *cpu, ring++) ||
            (counts_threads(events) && !add_event(events, &events->counting, tid, *cpu, ring++)))
            return errno;
    }
    return 0;
}

static const struct perf_event_attr *sampling_in_use(const struct events *events)
{
    return events->is_wide ? &events->wide_sampling : &events->sampling;
}

// A thread that is born during one pass may copy its parent's former state, so make two.
#define PASSES 2

static void switch_events(struct events *events, const struct perf_event_attr *attr, bool is_on)
{
    vec_foreach (event, &events->opened) {
        if (event->attr == attr)
            ioctl(event->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

void events_set_collecting(struct events *events, bool is_on)
{
    if (is_on == events->is_collecting)
        return;
    events->is_collecting = is_on;
    for (int pass = 0; pass < PASSES; pass++) {
        if (events->options.triggers)
            triggers_set_collecting(events->options.triggers, is_on);
        switch_events(events, sampling_in_use(events), is_on);
        switch_events(events, &events->counting, is_on);
    }
}

void events_set_wide(struct events *events, bool is_wide)
{
    if (is_wide == events->is_wide || !has_wide_sampling(events))
        return;
    const struct perf_event_attr *former = sampling_in_use(events);
    events->is_wide = is_wide;
    for (int pass = 0; pass < PASSES && events->is_collecting; pass++) {
        switch_events(events, former, false);
        switch_events(events, sampling_in_use(events), true);
    }
}

size_t events_widest_copy(const struct events *events)
{
    return (has_wide_sampling(events) ? &events->wide_sampling : &events->sampling)
        ->sample_stack_user;
}

struct stream *events_stream(struct events *events)
{
    return &events->stream;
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
    return events->ring_size < MAX_RING_SIZE &&
           room_for_each_sample(events, RING_SPAN) < MIN_STACK_COPY;
}

uint64_t events_lost(const struct events *events)
{
    uint64_t lost = events->options.triggers ? triggers_lost(events->options.triggers) : 0;
    vec_foreach (event, &events->opened) {
        struct {
            uint64_t count;
            uint64_t lost;
        } values;
        if (event->attr->read_format == PERF_FORMAT_LOST &&
            read(event->fd, &values, sizeof values) == sizeof values)
            lost += values.lost;
    }
    return lost;
}

uint64_t events_cpu_time(const struct events *events)
{
    uint64_t cpu_time = 0;
    vec_foreach (event, &events->opened) {
        uint64_t count;
        if (event->attr == &events->counting &&
            read(event->fd, &count, sizeof count) == sizeof count)
            cpu_time += count;
    }
    return cpu_time;
}
