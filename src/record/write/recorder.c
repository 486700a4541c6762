#include "record/write/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "base/clock.h"
#include "base/progress.h"
#include "base/thread.h"
#include "markers/marks.h"
#include "record/data/dataspace.h"
#include "record/kernel_entry.h"
#include "record/preload/own_time.h"
#include "record/write/backlog.h"
#include "record/write/event_writer.h"
#include "record/write/openmp.h"
#include "record/write/spare_time.h"
#include "record/write/stack_writer.h"
#include "record/write/state_writer.h"
#include "record/write/task_table.h"

// Little is left to do when the program ends, if deliveries are frequent.
#define BETWEEN_DELIVERIES (100 * NS_PER_MS)
#define BETWEEN_COMMITS (500 * NS_PER_MS)

// About 60 MiB. A compiler's samples keep finding new functions, of 20 MiB of code in all.
#define MOST_GRAPHED_INSTRUCTIONS 2000000

struct recorder {
    pthread_t thread;
    struct feed *feed;
    struct run_writer *writer;
    struct catalog *catalog;
    bool has_given_catalog;
    struct task_table *task_table;
    uint64_t start_time;
    struct run_recording recording;
    uint32_t recording_id;
    uint32_t metric; // the timer's; 0 without one

    uint32_t idle_state; // 0 until it is needed
    struct jit_names *jit;
    struct stack_writer *stacks;
    struct backlog backlog;
    struct event_writer events;
    struct marks *marks;
    struct own_time own_time;
    struct preload *preload;
    struct dataspace *data;
    struct state_writer states;
    struct openmp openmp;
    struct spare_time spare_time;
};

static struct run_sample timed_sample(const struct recorder *recorder, uint64_t time,
                                      uint64_t cpu_time)
{
    uint64_t since_start = time - MIN(time, recorder->start_time);
    return (struct run_sample){
        .microseconds = time ? (int64_t)(since_start / NS_PER_US) : RUN_UNKNOWN,
        .metric = recorder->metric,
        .cpu = RUN_UNKNOWN,
        .addr = RUN_UNKNOWN,
        .amount = (int64_t)cpu_time,
    };
}

static bool is_live(const struct recorder *recorder)
{
    return recorder->preload;
}

// What the library sent before a sample must be known before that sample is written.
static void hear_library(struct recorder *recorder)
{
    for (struct channel_record record;
         is_live(recorder) && preload_take(recorder->preload, &record);)
        dataspace_hear(recorder->data, &record);
}

static void write_sample(struct recorder *recorder, const struct raw_sample *sample,
                         struct run_context where)
{
    struct written_stack stack = stack_writer_add(recorder->stacks, sample);
    where.stack = stack.id;
    where.state = state_writer_state_of(&recorder->states, sample);
    where.skid = stack.skid;
    where.region = marks_region(recorder->marks, sample->mark, recorder->writer);
    struct run_sample row = timed_sample(recorder, sample->time, sample->cpu_time);
    if (sample->cpu >= 0)
        row.cpu = sample->cpu;
    if (stack.has_data_address)
        row.addr = (int64_t)stack.data_address;
    event_writer_amend(&recorder->events, sample, &row);
    state_writer_amend(&recorder->states, sample, &row);
    hear_library(recorder);
    where.datum = dataspace_datum(recorder->data, sample, stack.culprit, &row);
    row.context = run_writer_context(recorder->writer, where);
    run_writer_sample(recorder->writer, &row);
}

static void on_sample(void *context, const struct raw_sample *sample)
{
    struct recorder *recorder = context;
    bool is_cpu_time = !sample->event && !sample->wait.duration;
    if (is_cpu_time && !recorder->metric) // a run without the timer has no metric for it
        return;
    struct raw_sample filtered = *sample;
    if (!own_time_filter(&recorder->own_time, &filtered))
        return;
    openmp_add_callers(&recorder->openmp, recorder->catalog, &filtered);
    filtered.is_in_kernel |= sample_ends_fault(&filtered);
    sample = &filtered;
    struct run_context where = task_table_context(recorder->task_table, sample->pid, sample->tid);
    if (sample->wait.allowed_cpus)
        task_table_set_cpus(recorder->task_table, sample->tid, sample->wait.allowed_cpus);
    if (jit_names_lag(recorder->jit, sample))
        backlog_add(&recorder->backlog, sample, where);
    else
        write_sample(recorder, sample, where);
}

static bool write_held_sample(void *context, const struct held_sample *held, bool is_due)
{
    struct recorder *recorder = context;
    if (!is_due && jit_names_lag(recorder->jit, &held->sample))
        return false;
    write_sample(recorder, &held->sample, held->where);
    return true;
}

static void catch_up_with_generated_code(struct recorder *recorder, bool is_last_call)
{
    jit_names_update(recorder->jit, is_last_call);
    backlog_offer(&recorder->backlog, write_held_sample, recorder);
}

static struct run_context idle_context(struct recorder *recorder)
{
    if (!recorder->idle_state) {
        recorder->idle_state =
            run_writer_add(recorder->writer, RUN_STATES, &(struct run_state){ .name = "idle" });
        task_table_update(recorder->task_table,
                          &(struct task_event){ TASK_BEGAN, .name = RUN_IDLE });
    }
    struct run_context where = task_table_context(recorder->task_table, 0, 0);
    where.stack = stack_writer_marker(recorder->stacks, RUN_IDLE, RUN_IDLE);
    where.state = recorder->idle_state;
    return where;
}

static struct run_context clock_context(struct recorder *recorder, const struct clock_time *time)
{
    if (time->is_idle)
        return idle_context(recorder);
    struct run_context where = task_table_context(recorder->task_table, time->pid, time->tid);
    where.stack = time->is_in_kernel ? stack_writer_marker(recorder->stacks, RUN_KERNEL, RUN_KERNEL)
                                     : stack_writer_marker(recorder->stacks, NULL, RUN_UNSAMPLED);
    where.state = time->is_in_kernel ? state_writer_plain(&recorder->states, STATE_SYSTEM) : 0;
    where.region = marks_region(recorder->marks, time->mark, recorder->writer);
    return where;
}

static void on_clock_time(void *context, const struct clock_time *time)
{
    struct recorder *recorder = context;
    if (!recorder->metric)
        return;
    struct run_sample row = timed_sample(recorder, time->time, time->cpu_time);
    row.context = run_writer_context(recorder->writer, clock_context(recorder, time));
    if (time->is_idle)
        row.cpu = time->cpu;
    row.is_from_clock = true;
    run_writer_sample(recorder->writer, &row);
}

static void on_task(void *context, const struct task_event *event)
{
    struct recorder *recorder = context;
    task_table_update(recorder->task_table, event);
    hear_library(recorder);
    dataspace_note_task(recorder->data, event);
    if (event->tid == event->pid && event->change != TASK_RENAMED)
        openmp_forget(&recorder->openmp, event->pid);
    if (event->change == TASK_ENDED)
        stack_writer_forget(recorder->stacks, event->tid);
}

static void on_file(void *context, const struct file_event *event)
{
    struct recorder *recorder = context;
    hear_library(recorder);
    dataspace_note_file(recorder->data, event);
}

static void on_loss(void *context, uint64_t lost, uint64_t throttled)
{
    struct recorder *recorder = context;
    recorder->recording.lost += (int64_t)lost;
    recorder->recording.throttled += (int64_t)throttled;
}

static void on_note(void *context, const char *text)
{
    struct recorder *recorder = context;
    run_writer_note(recorder->writer, "%s", text);
}

static void on_event(void *context, const struct sample_event *event,
                     const struct sample_event *now)
{
    struct recorder *recorder = context;
    event_writer_describe(&recorder->events, event, now);
}

// All but the names can wait for the program's end: with those, a run that is killed can be read.
static void describe_code(struct recorder *recorder, bool is_commit_due)
{
    uint64_t deadline = spare_time_begin(&recorder->spare_time);
    if (deadline && catalog_catch_up(recorder->catalog, deadline) && is_commit_due)
        catalog_store_code(recorder->catalog, false);
    if (!recorder->spare_time.is_idle)
        catalog_defer(recorder->catalog);
    spare_time_end(&recorder->spare_time);
}

static void commit(struct recorder *recorder)
{
    catalog_trim(recorder->catalog, MOST_GRAPHED_INSTRUCTIONS);
    run_writer_replace(recorder->writer, RUN_RECORDINGS, recorder->recording_id,
                       &recorder->recording);
    run_writer_commit(recorder->writer);
}

static void *record(void *context)
{
    static const struct feed_handlers handlers = { on_sample, on_task,  on_clock_time, on_loss,
                                                   on_note,   on_event, on_file };
    struct recorder *recorder = context;
    uint64_t next_commit = clock_now() + BETWEEN_COMMITS;
    while (feed_deliver(recorder->feed, clock_now() + BETWEEN_DELIVERIES, &handlers, recorder)) {
        hear_library(recorder);
        catch_up_with_generated_code(recorder, false);
        bool is_commit_due = clock_now() >= next_commit;
        if (is_live(recorder))
            describe_code(recorder, is_commit_due);
        if (is_commit_due) {
            next_commit = clock_now() + BETWEEN_COMMITS;
            commit(recorder);
        }
    }
    catalog_catch_up(recorder->catalog, UINT64_MAX);
    catch_up_with_generated_code(recorder, true);
    jit_names_conclude(recorder->jit);
    if (recorder->marks)
        marks_write_notes(recorder->marks, recorder->writer);
    hear_library(recorder);
    dataspace_conclude(recorder->data);
    own_time_conclude(&recorder->own_time, recorder->writer);
    catalog_store_code(recorder->catalog, true);
    return NULL;
}

static void write_first_rows(struct recorder *recorder)
{
    struct run_writer *writer = recorder->writer;
    struct run_metric time = {
        .name = "time",
        .event = "cpu-clock",
        .unit = "ns",
        .basis = BASIS_MEASURED,
        .is_sampled = true,
        .has_callers = true,
        .period = (int64_t)(NS_PER_S / MAX(recorder->recording.rate, 1)),
    };
    recorder->recording_id = run_writer_add(writer, RUN_RECORDINGS, &recorder->recording);
    if (!recorder->recording.rate) // a run that has no metric yet could not be read
        return;
    recorder->metric = run_writer_add(writer, RUN_METRICS, &time);
    run_writer_commit(writer);
}

static void recorder_destroy(struct recorder *recorder)
{
    backlog_deinit(&recorder->backlog);
    dataspace_destroy(recorder->data);
    own_time_deinit(&recorder->own_time);
    event_writer_deinit(&recorder->events);
    state_writer_deinit(&recorder->states);
    openmp_deinit(&recorder->openmp);
    stack_writer_destroy(recorder->stacks);
    jit_names_destroy(recorder->jit);
    if (!recorder->has_given_catalog)
        catalog_destroy(recorder->catalog);
    task_table_destroy(recorder->task_table);
    free(recorder);
}

struct error *recorder_start(struct run_writer *writer, struct feed *feed,
                             const struct recorder_options *options, struct recorder **result)
{
    struct recorder *recorder = new_object(struct recorder);
    recorder->feed = feed;
    recorder->marks = options->marks;
    recorder->writer = recorder->events.writer = writer;
    recorder->start_time = options->start_time;
    recorder->recording = options->recording;
    write_first_rows(recorder);
    recorder->catalog = catalog_create(writer, options->catalog);
    recorder->preload = options->preload;
    spare_time_init(&recorder->spare_time);
    if (is_live(recorder))
        catalog_defer(recorder->catalog);
    recorder->data = dataspace_create(writer, recorder->catalog, options->preload);
    recorder->jit = jit_names_create(writer, recorder->catalog);
    recorder->stacks = stack_writer_create(writer, recorder->catalog, recorder->jit);
    recorder->task_table = task_table_create(writer, recorder->recording_id, recorder->start_time);
    recorder->states = (struct state_writer){ .writer = writer, .catalog = recorder->catalog };
    errno = thread_start(&recorder->thread, NULL, record, recorder);
    if (errno) {
        struct error *error = error_errno("cannot start the recorder's thread");
        recorder_destroy(recorder);
        return error;
    }
    *result = recorder;
    return NULL;
}

struct catalog *recorder_give_catalog(struct recorder *recorder)
{
    recorder->has_given_catalog = true;
    return recorder->catalog;
}

static void wait_for_thread(struct recorder *recorder)
{
    AUTO(progress_end) struct progress progress = progress_begin("Naming the sampled code", 0);
    for (;;) {
        struct timespec until = ns_to_timespec(clock_now() + BETWEEN_DELIVERIES);
        if (pthread_clockjoin_np(recorder->thread, NULL, CLOCK_MONOTONIC, &until) != ETIMEDOUT)
            return;
        progress_add(&progress, 0);
    }
}

void recorder_finish(struct recorder *recorder, struct run_recording recording)
{
    feed_close(recorder->feed);
    wait_for_thread(recorder);
    recording.lost = recorder->recording.lost;
    recording.own_time = (int64_t)recorder->own_time.library_time;
    recording.throttled = recorder->recording.throttled;
    run_writer_replace(recorder->writer, RUN_RECORDINGS, recorder->recording_id, &recording);
    recorder_destroy(recorder);
}
