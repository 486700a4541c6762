#include "import/perf/replay.h"

#include "base/clock.h"
#include "base/text.h"
#include "import/perf/binaries.h"
#include "import/perf/event_names.h"
#include "record/perf/dispatcher.h"
#include "record/perf/skid.h"
#include "record/write/recorder.h"

// A run's costs must have a sum that fits an int64_t. No real recording comes near.
#define MOST_IN_ALL ((uint64_t)INT64_MAX / 4)

struct counter {
    uint64_t id;
    uint64_t tid; // 0 unless each thread counts for itself
};

MAP_TYPE(reading_map, struct counter, uint64_t);

struct replay {
    const struct import_job *job;
    struct perf_header *header;
    struct binaries binaries;
    struct code_archive archive;
    struct catalog_options catalog;
    struct feed *feed;
    struct dispatcher dispatcher;
    struct recorder *recorder; // started by the first sample
    struct error *failure;     // to start it
    struct reading_map readings;
    const char *program; // the first that was executed
    uint64_t first_time;
    uint64_t last_time;
    uint64_t sum;
    uint64_t lost_records;
    uint64_t lost_samples;
    uint64_t absurd_samples;
    bool has_kernel_samples;
    bool is_x86; // known once the recorder has started
};

struct replay *replay_create(const struct import_job *job, struct perf_header *header)
{
    struct replay *replay = new_object(struct replay);
    *replay = (struct replay){
        .job = job,
        .header = header,
        .binaries = { job, header },
        .archive = { binaries_open, &replay->binaries },
        .catalog = job->options->catalog,
        .feed = feed_create(),
    };
    replay->catalog.is_other_kernel = true;
    replay->catalog.reads_kernel_aside = true;
    dispatcher_init(
        &replay->dispatcher, replay->feed,
        (struct dispatcher_options){ .sees_kernel = true, .archive = &replay->archive });
    return replay;
}

// A report is sorted by its first metric, so the timer's comes first.
static void announce_events(struct replay *replay)
{
    perf_events_describe(replay->header);
    vec_foreach (event, &replay->header->events) {
        if ((*event)->sampled.is_timer)
            feed_event(replay->feed, &(*event)->sampled);
    }
    vec_foreach (event, &replay->header->events) {
        if (!perf_event_is_dummy(*event))
            feed_event(replay->feed, &(*event)->sampled);
    }
}

static void start_recorder(struct replay *replay)
{
    announce_events(replay);
    struct recorder_options options = {
        .recording = import_recording(replay->job, "perf record"),
        .start_time = replay->first_time,
        .catalog = &replay->catalog,
    };
    replay->failure =
        recorder_start(replay->job->writer, replay->feed, &options, &replay->recorder);
}

static void post_sample(struct replay *replay, struct recorded_event *event,
                        const struct perf_record *record, struct sample_cause cause)
{
    if (cause.count > MOST_IN_ALL - replay->sum) {
        replay->absurd_samples++;
        return;
    }
    replay->sum += cause.count;
    if (!event->sampled.name) // a pipe may describe an event late
        perf_events_describe(replay->header);
    cause.event = &event->sampled;
    feed_await_room(replay->feed);
    dispatcher_take_event_sample(&replay->dispatcher, record, &cause);
}

// The sample holds a reading of each counter in the group, and stands for what each has gained.
static void post_group(struct replay *replay, const struct recorded_event *leader,
                       const struct perf_record *record, enum sample_skid skid)
{
    struct cursor counts = record->sample.counts;
    struct perf_count count;
    while (perf_sample_next_count(&counts, leader->attr.read_format, &count)) {
        struct recorded_event *member = perf_header_event(replay->header, count.id);
        if (!member)
            continue;
        struct counter counter = { count.id, leader->attr.inherit ? (uint64_t)record->tid : 0 };
        uint64_t *last = reading_map_get(&replay->readings, counter, NULL);
        uint64_t gain = count.value - (count.value >= *last ? *last : 0);
        *last = count.value;
        if (gain)
            post_sample(replay, member, record,
                        (struct sample_cause){ .count = gain, .skid = skid });
    }
}

static bool is_x86(const struct perf_header *header)
{
    static const char *const names[] = { "x86_64", "amd64", "i?86" };
    return !header->architecture ||
           text_matches_any(header->architecture, names, ARRAY_SIZE(names));
}

static void take_sample(struct replay *replay, struct recorded_event *event,
                        struct perf_record record)
{
    if (!replay->recorder && !replay->failure) {
        replay->is_x86 = is_x86(replay->header);
        start_recorder(replay);
    }
    if (replay->failure)
        return;
    if (!replay->is_x86) { // its registers are numbered otherwise
        record.sample.regs_abi = PERF_SAMPLE_REGS_ABI_NONE;
        record.sample.stack.size = 0;
    }
    replay->has_kernel_samples |=
        (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;

    const struct perf_event_attr *attr = &event->attr;
    struct sample_cause cause = {
        .count =
            attr->sample_type & PERF_SAMPLE_PERIOD ? record.sample.period : event->sampled.period,
        .skid = perf_sample_skid(attr, record.misc),
    };
    if (record.sample.counts.size && attr->read_format & PERF_FORMAT_ID)
        post_group(replay, event, &record, cause.skid);
    else
        post_sample(replay, event, &record, cause);
}

static void take_mapping(struct replay *replay, struct perf_record record)
{
    if (!replay->recorder && binaries_is_running_kernel(&replay->binaries, &record.map.mapping))
        replay->catalog.is_other_kernel = false;
    AUTO(strbuf_deinit) struct strbuf build_id = { 0 };
    if (record.map.build_id.size) {
        text_add_hex(&build_id, record.map.build_id.base, record.map.build_id.size);
        record.map.mapping.build_id = strbuf_text(&build_id);
    }
    dispatcher_take(&replay->dispatcher, &record);
}

// A name is that of a whole process, though no flag says so, if perf made the record up for a
// process that was there before, or if the kernel is too old to flag an exec.
static void take_name(struct replay *replay, const struct recorded_event *event,
                      const struct perf_record *record)
{
    dispatcher_take(&replay->dispatcher, record);
    bool is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
    if (is_exec && !replay->program && replay->header->events.items[0]->attr.enable_on_exec)
        replay->program = strset_intern(&replay->header->strings, record->name);
    if (!is_exec && record->pid > 0 && record->pid == record->tid &&
        (!record->time || !event->attr.comm_exec)) {
        feed_task(replay->feed, &(struct task_event){ TASK_EXECUTED, record->time, record->pid,
                                                      record->tid, .name = record->name });
    }
}

static void widen_span(struct replay *replay, const struct perf_record *record)
{
    bool is_timed = record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_EXIT ||
                    (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC);
    if (!is_timed || record->time > INT64_MAX)
        return;
    replay->first_time = replay->first_time ?: record->time;
    replay->last_time = MAX(replay->last_time, record->time);
}

void replay_take(void *context, struct recorded_event *event, const struct perf_record *record)
{
    struct replay *replay = context;
    widen_span(replay, record);
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        take_sample(replay, event, *record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        take_mapping(replay, *record);
        break;
    case PERF_RECORD_COMM:
        take_name(replay, event, record);
        break;
    case PERF_RECORD_LOST:
        replay->lost_records += MIN(record->lost, UINT32_MAX);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        replay->lost_samples += MIN(record->lost, UINT32_MAX);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_THROTTLE:
        dispatcher_take(&replay->dispatcher, record);
        break;
    default:
        break;
    }
}

static void note_limits_of(struct replay *replay, const struct recorded_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (event->sampled.is_timer && attr->exclude_kernel)
        feed_note(replay->feed, "perf did not sample the kernel, so time spent there is left out.");
    if (!event->sampled.has_callers || attr->sample_type & PERF_SAMPLE_STACK_USER)
        return;
    if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) {
        feed_note(replay->feed,
                  "The stacks are the processor's record of the last 8 to 32 calls, so deeper ones "
                  "lose their root. For whole stacks, use perf record --call-graph dwarf.");
    } else {
        feed_note(replay->feed,
                  "The stacks follow frame pointers, so a function without one hides "
                  "its caller. For whole stacks, use perf record --call-graph dwarf.");
    }
}

static void note_limits(struct replay *replay)
{
    vec_foreach (event, &replay->header->events) {
        if (!perf_event_is_dummy(*event))
            note_limits_of(replay, *event);
    }
    if (replay->has_kernel_samples && replay->catalog.is_other_kernel) {
        feed_note(replay->feed, "Kernel functions have no names: they were recorded on another "
                                "kernel or before a restart, or their addresses are hidden.");
    }
    if (replay->absurd_samples) {
        feed_note(replay->feed, "%ju samples with impossible counts were left out.",
                  (uintmax_t)replay->absurd_samples);
    }
}

static struct run_recording describe_recording(const struct replay *replay, bool is_complete)
{
    const struct perf_header *header = replay->header;
    struct run_recording recording = import_recording(replay->job, "perf record");
    recording.program = replay->program ?: recording.program;
    recording.scope = replay->program ? NULL : RUN_SCOPE_PROCESS;
    recording.command = header->command ?: "";
    recording.processor = header->processor;
    recording.kernel = header->kernel;
    recording.cpus = header->cpus;
    recording.is_complete = is_complete;
    if (replay->first_time)
        recording.elapsed = (int64_t)(replay->last_time - replay->first_time);
    vec_foreach (event, &header->events) {
        if ((*event)->sampled.is_timer && (*event)->sampled.period)
            recording.rate = (uint32_t)(NS_PER_S / (*event)->sampled.period);
    }
    return recording;
}

struct error *replay_finish(struct replay *replay, bool is_complete, bool *has_samples)
{
    *has_samples = replay->recorder;
    if (replay->recorder) {
        note_limits(replay);
        // Since Linux 6.0, perf ends by counting again, as samples, the records that were lost.
        feed_loss(replay->feed, MAX(replay->lost_records, replay->lost_samples), 0);
        recorder_finish(replay->recorder, describe_recording(replay, is_complete));
    }
    struct error *failure = replay->failure;
    dispatcher_deinit(&replay->dispatcher);
    feed_destroy(replay->feed);
    reading_map_deinit(&replay->readings);
    free(replay);
    return failure;
}
