#include "collect/sample/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "base/clock.h"
#include "base/progress.h"
#include "collect/sample/roster.h"
#include "x86/stall.h"

// Little is left to do when the program ends, if deliveries are frequent.
#define BETWEEN_DELIVERIES (100 * NS_PER_MS)
#define BETWEEN_COMMITS (500 * NS_PER_MS)

// One frame of the last sample, and the stack that ends in it.
struct link {
    const struct code_origin *origin;
    uint64_t address;
    uint32_t stack;
    struct catalog_function *function;
};

struct recorder {
    pthread_t thread;
    struct feed *feed;
    struct run_writer *writer;
    struct catalog *catalog;
    struct roster *roster;
    uint64_t start_time;
    struct run_recording recording;
    uint32_t recording_id;
    uint32_t metric;
    uint32_t user_state;
    uint32_t system_state;
    uint32_t idle_state; // 0 until it is needed

    // Root first. Successive samples mostly share their outer frames, which need no second lookup.
    VEC(struct link) chain;
    uint32_t chain_root;
    VEC(struct catalog_function *) functions; // of the current sample, innermost first
};

static size_t count_kernel_frames(const struct raw_sample *sample)
{
    size_t count = 0;
    while (count < sample->depth && sample->frames[count].origin->kind == CODE_KERNEL)
        count++;
    return count;
}

// The instruction that the innermost user frame is charged to.
static struct x86_stall find_stall(struct recorder *recorder, const struct raw_sample *sample,
                                   const struct raw_frame *frame)
{
    const struct x86_loops *loops =
        catalog_loops_at(recorder->catalog, frame->origin, frame->address - sample->is_in_kernel);
    const struct x86_regs *regs = sample->has_regs ? &sample->regs : NULL;
    if (!loops)
        return (struct x86_stall){ .address = frame->address };
    if (sample->is_in_kernel)
        return x86_find_kernel_entry(loops->cfg, frame->address, regs);
    return x86_find_stall(loops, frame->address, regs);
}

// Makes this the frame at `level` of the chain, which holds the sample's frames before that level.
static void link_frame(struct recorder *recorder, size_t level, const struct code_origin *origin,
                       uint64_t address)
{
    const struct link *last = level < recorder->chain.count ? &recorder->chain.items[level] : NULL;
    if (last && last->origin == origin && last->address == address)
        return;
    uint32_t caller = level ? recorder->chain.items[level - 1].stack : recorder->chain_root;
    struct catalog_frame frame = catalog_frame_at(recorder->catalog, origin, address);
    uint32_t stack = run_writer_stack(recorder->writer, caller, frame.id);
    recorder->chain.count = level;
    vec_push(&recorder->chain, (struct link){ origin, address, stack, frame.function });
}

static uint32_t marker_stack(struct recorder *recorder, const char *module, const char *name)
{
    return run_writer_stack(recorder->writer, 0,
                            catalog_marker(recorder->catalog, module, name).id);
}

static uint32_t record_stack(struct recorder *recorder, const struct raw_sample *sample,
                             size_t user_frame, uint64_t stall_address)
{
    uint32_t root = sample->is_truncated ? marker_stack(recorder, NULL, RUN_TRUNCATED) : 0;
    if (root != recorder->chain_root)
        recorder->chain.count = 0;
    recorder->chain_root = root;

    vec_resize(&recorder->functions, sample->depth);
    for (size_t level = 0; level < sample->depth; level++) {
        size_t i = sample->depth - 1 - level;
        const struct raw_frame *frame = &sample->frames[i];
        uint64_t address = i == user_frame ? stall_address : frame->address - frame->is_return;
        link_frame(recorder, level, frame->origin, address);
        recorder->functions.items[i] = recorder->chain.items[level].function;
    }
    size_t charged = MIN(user_frame, sample->depth - 1);
    catalog_charge(recorder->catalog, recorder->functions.items + charged, sample->depth - charged,
                   sample->cpu_time);
    return recorder->chain.items[sample->depth - 1].stack;
}

static struct run_sample timed_sample(const struct recorder *recorder, uint64_t time,
                                      uint64_t cpu_time)
{
    uint64_t since_start = time - MIN(time, recorder->start_time);
    return (struct run_sample){
        .microseconds = (int64_t)(since_start / NS_PER_US),
        .metric = recorder->metric,
        .cpu = RUN_UNKNOWN,
        .addr = RUN_UNKNOWN,
        .amount = (int64_t)cpu_time,
    };
}

static void on_sample(void *context, const struct raw_sample *sample)
{
    struct recorder *recorder = context;
    size_t user_frame = count_kernel_frames(sample);
    struct x86_stall stall = { 0 };
    if (user_frame < sample->depth)
        stall = find_stall(recorder, sample, &sample->frames[user_frame]);

    struct run_context where = {
        .stack = sample->depth ? record_stack(recorder, sample, user_frame, stall.address)
                               : marker_stack(recorder, NULL, RUN_TRUNCATED),
        .thread = roster_thread_id(recorder->roster, sample->pid, sample->tid),
        .state = sample->is_in_kernel ? recorder->system_state : recorder->user_state,
    };
    if (sample->depth && !user_frame)
        where.skid = (int32_t)(sample->frames[0].address - stall.address);

    struct run_sample row = timed_sample(recorder, sample->time, sample->cpu_time);
    row.context = run_writer_context(recorder->writer, where);
    if (sample->cpu >= 0)
        row.cpu = sample->cpu;
    if (stall.has_data_address)
        row.addr = (int64_t)stall.data_address;
    run_writer_sample(recorder->writer, &row);
}

static struct run_context idle_context(struct recorder *recorder)
{
    if (!recorder->idle_state) {
        recorder->idle_state =
            run_writer_add(recorder->writer, RUN_STATES, &(struct run_state){ "idle" });
        roster_update(recorder->roster, &(struct task_event){ TASK_BEGAN, .name = RUN_IDLE });
    }
    return (struct run_context){
        .stack = marker_stack(recorder, RUN_IDLE, RUN_IDLE),
        .thread = roster_thread_id(recorder->roster, 0, 0),
        .state = recorder->idle_state,
    };
}

static struct run_context clock_context(struct recorder *recorder, const struct clock_time *time)
{
    if (time->is_idle)
        return idle_context(recorder);
    return (struct run_context){
        .stack = time->is_in_kernel ? marker_stack(recorder, RUN_KERNEL, RUN_KERNEL)
                                    : marker_stack(recorder, NULL, RUN_UNSAMPLED),
        .thread = roster_thread_id(recorder->roster, time->pid, time->tid),
        .state = time->is_in_kernel ? recorder->system_state : 0,
    };
}

static void on_clock_time(void *context, const struct clock_time *time)
{
    struct recorder *recorder = context;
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
    roster_update(recorder->roster, event);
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

static void commit(struct recorder *recorder)
{
    catalog_exhibit(recorder->catalog, false);
    catalog_trim(recorder->catalog);
    run_writer_replace(recorder->writer, RUN_RECORDINGS, recorder->recording_id,
                       &recorder->recording);
    run_writer_commit(recorder->writer);
}

static void *record(void *context)
{
    static const struct feed_handlers handlers = { on_sample, on_task, on_clock_time, on_loss,
                                                   on_note };
    struct recorder *recorder = context;
    uint64_t next_commit = clock_now() + BETWEEN_COMMITS;
    while (feed_deliver(recorder->feed, clock_now() + BETWEEN_DELIVERIES, &handlers, recorder)) {
        if (clock_now() >= next_commit) {
            next_commit = clock_now() + BETWEEN_COMMITS;
            commit(recorder);
        }
    }
    catalog_exhibit(recorder->catalog, true);
    return NULL;
}

static void write_first_rows(struct recorder *recorder)
{
    struct run_writer *writer = recorder->writer;
    struct run_metric time = {
        .name = "time",
        .event = "cpu-clock",
        .unit = "ns",
        .basis = "measured",
        .is_sampled = true,
        .has_callers = true,
        .period = (int64_t)(NS_PER_S / recorder->recording.rate),
    };
    recorder->recording_id = run_writer_add(writer, RUN_RECORDINGS, &recorder->recording);
    recorder->metric = run_writer_add(writer, RUN_METRICS, &time);
    recorder->user_state = run_writer_add(writer, RUN_STATES, &(struct run_state){ "user" });
    recorder->system_state = run_writer_add(writer, RUN_STATES, &(struct run_state){ "system" });
    run_writer_commit(writer);
}

static void recorder_destroy(struct recorder *recorder)
{
    catalog_destroy(recorder->catalog);
    roster_destroy(recorder->roster);
    vec_deinit(&recorder->chain);
    vec_deinit(&recorder->functions);
    free(recorder);
}

// Signals are for the thread that stands in for the program.
static int start_thread(struct recorder *recorder)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS); // a file that shrinks while mapped: see binary/image.h
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &blocked);
    int failure = pthread_create(&recorder->thread, &attributes, record, recorder);
    pthread_attr_destroy(&attributes);
    return failure;
}

struct error *recorder_start(struct run_writer *writer, struct feed *feed,
                             const struct recorder_options *options, struct recorder **result)
{
    struct recorder *recorder = new_object(struct recorder);
    recorder->feed = feed;
    recorder->writer = writer;
    recorder->start_time = options->start_time;
    recorder->recording = options->recording;
    write_first_rows(recorder);
    recorder->catalog = catalog_create(writer, options->catalog);
    recorder->roster = roster_create(writer, recorder->recording_id);
    errno = start_thread(recorder);
    if (errno) {
        struct error *error = error_errno("cannot start the recorder's thread");
        recorder_destroy(recorder);
        return error;
    }
    *result = recorder;
    return NULL;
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
    recording.throttled = recorder->recording.throttled;
    run_writer_replace(recorder->writer, RUN_RECORDINGS, recorder->recording_id, &recording);
    recorder_destroy(recorder);
}
