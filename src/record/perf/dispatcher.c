#include "record/perf/dispatcher.h"

#include "record/perf/call_chain.h"
#include "record/perf/late_regs.h"

static const struct code_origin unmapped = { .kind = CODE_UNMAPPED };

void dispatcher_init(struct dispatcher *dispatcher, struct feed *feed,
                     struct dispatcher_options options)
{
    *dispatcher = (struct dispatcher){ .period = options.period };
    dispatcher->tasks = (struct perf_tasks){
        .feed = feed,
        .spaces = options.archive ? spaces_create_recorded(options.archive) : spaces_create(),
        .stacks = stacks_create(feed, !options.is_system_wide && !options.archive),
        .clocks = clocks_create(feed, options.sees_kernel),
        .is_recorded = options.archive,
    };
    dispatcher->tasks.wait_poller = wait_poller_create(feed, dispatcher->tasks.spaces);
    if (options.is_system_wide)
        spaces_forbid_reading(dispatcher->tasks.spaces);
    feed_follow_spaces(feed, dispatcher->tasks.spaces);
}

void dispatcher_deinit(struct dispatcher *dispatcher)
{
    vec_deinit(&dispatcher->frames);
    perf_tasks_deinit(&dispatcher->tasks);
    wait_poller_destroy(dispatcher->tasks.wait_poller);
    clocks_destroy(dispatcher->tasks.clocks);
    stacks_destroy(dispatcher->tasks.stacks);
    spaces_destroy(dispatcher->tasks.spaces);
}

static void add_user_frames(struct dispatcher *dispatcher, const struct perf_record *record,
                            struct raw_sample *sample)
{
    struct address_space *space = spaces_get(dispatcher->tasks.spaces, record->pid);
    const struct x86_regs *regs = &record->sample.regs;

    // In the midst of an exec, the registers are still those of the program that has gone.
    if (sample->is_in_kernel && space_locate(space, regs->ip).origin->kind == CODE_UNMAPPED)
        return;
    sample->regs = *regs;
    sample->has_regs = record->sample.regs_abi == PERF_SAMPLE_REGS_ABI_64;
    sample->is_truncated =
        !stacks_unwind(dispatcher->tasks.stacks, record, space, &dispatcher->frames);
}

// With no copy of the stack, there is only what the kernel found by following frame pointers.
static void add_chained_frames(struct dispatcher *dispatcher, const struct perf_record *record,
                               struct raw_sample *sample)
{
    struct address_space *space = spaces_get(dispatcher->tasks.spaces, record->pid);
    sample->is_truncated = !call_chain_add_user(record, space, &dispatcher->frames);
    sample->regs = record->sample.regs;
    sample->has_regs = record->sample.regs_abi == PERF_SAMPLE_REGS_ABI_64 &&
                       record->sample.known_regs == UNWIND_ALL_REGS;
}

// CPU-wide events also catch threads that have no id in our namespace, or have given theirs up.
static bool is_nameless(const struct perf_record *record)
{
    return record->pid <= 0 || record->tid <= 0;
}

static void add_frames(struct dispatcher *dispatcher, const struct perf_record *record,
                       struct raw_sample *sample)
{
    if (sample->is_in_kernel)
        call_chain_add_kernel(&record->sample, &dispatcher->frames);
    if (is_nameless(record)) {
        sample->pid = sample->tid = FEED_NAMELESS_ID;
        if (!sample->is_in_kernel)
            vec_push(&dispatcher->frames, (struct raw_frame){ &unmapped, 0, .is_return = false });
        return;
    }
    if (sample->is_in_kernel && perf_tasks_has_just_ended(&dispatcher->tasks, record))
        return;
    perf_tasks_meet(&dispatcher->tasks, record);
    if (perf_tasks_is_kernel_thread(&dispatcher->tasks, record->pid))
        sample->is_truncated = false;
    else if (sample->event && !record->sample.stack.size)
        add_chained_frames(dispatcher, record, sample);
    else if (record->sample.regs_abi != PERF_SAMPLE_REGS_ABI_NONE)
        add_user_frames(dispatcher, record, sample);
}

static struct raw_sample begin_sample(struct dispatcher *dispatcher,
                                      const struct perf_record *record)
{
    dispatcher->frames.count = 0;
    dispatcher->samples++;
    return (struct raw_sample){
        .time = record->time,
        .pid = record->pid,
        .tid = record->tid,
        .cpu = record->cpu,
        .is_in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
        .is_truncated = true,
    };
}

static void take_sample(struct dispatcher *dispatcher, const struct perf_record *record)
{
    struct raw_sample sample = begin_sample(dispatcher, record);
    sample.cpu_time = dispatcher->period;
    add_frames(dispatcher, record, &sample);
    if (!dispatcher->frames.count)
        return;
    sample.frames = dispatcher->frames.items;
    sample.depth = dispatcher->frames.count;
    stacks_post(dispatcher->tasks.stacks, &sample);
    clocks_add_sample(dispatcher->tasks.clocks, &sample);
    wait_poller_add_sample(dispatcher->tasks.wait_poller, &sample);
}

static void add_late_frames(struct dispatcher *dispatcher, const struct perf_record *record,
                            uint64_t interrupted, struct raw_sample *sample)
{
    struct perf_record later = *record;
    later.sample.regs.ip = interrupted;
    add_frames(dispatcher, &later, sample);
    sample->has_regs = false;
    if (!dispatcher->frames.count || is_nameless(record))
        return;
    struct address_space *space = spaces_get(dispatcher->tasks.spaces, record->pid);
    if (!late_regs_join(space, record->sample.ip, &dispatcher->frames))
        sample->is_truncated = true;
}

void dispatcher_take_event_sample(struct dispatcher *dispatcher, const struct perf_record *record,
                                  const struct sample_cause *cause)
{
    const struct perf_sample *taken = &record->sample;
    struct raw_sample sample = begin_sample(dispatcher, record);
    sample.event = cause->event;
    sample.count = cause->count;
    sample.skid = cause->skid;
    sample.access =
        (struct sample_access){ taken->data_address, taken->weight, taken->data_source };
    uint64_t interrupted = cause->has_late_regs ? call_chain_interrupted(taken) : 0;
    if (interrupted && interrupted != taken->ip && !sample.is_in_kernel)
        add_late_frames(dispatcher, record, interrupted, &sample);
    else
        add_frames(dispatcher, record, &sample);
    sample.frames = dispatcher->frames.items;
    sample.depth = dispatcher->frames.count;
    if (!cause->event->has_callers) {
        sample.depth = MIN(sample.depth, 1);
        sample.is_truncated = false;
    }
    stacks_post(dispatcher->tasks.stacks, &sample);
}

void dispatcher_count_lost(struct dispatcher *dispatcher, uint64_t lost)
{
    dispatcher->lost += lost;
    dispatcher->has_new_loss = true;
    feed_loss(dispatcher->tasks.feed, lost, 0);
    spaces_distrust(dispatcher->tasks.spaces);
}

static void take_task_record(struct dispatcher *dispatcher, const struct perf_record *record)
{
    struct perf_tasks *tasks = &dispatcher->tasks;
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        perf_tasks_meet(tasks, record);
        if (record->map.is_executable)
            space_map(spaces_get(tasks->spaces, record->pid), &record->map.mapping);
        break;
    case PERF_RECORD_FORK:
        perf_tasks_fork(tasks, record);
        break;
    case PERF_RECORD_COMM:
        perf_tasks_name(tasks, record);
        break;
    case PERF_RECORD_EXIT:
        perf_tasks_exit(tasks, record);
        break;
    case PERF_RECORD_READ:
        dispatcher->claimed_cpu_time += record->count;
        clocks_add_total(tasks->clocks, record->tid, record->count);
        break;
    default:
        break;
    }
}

void dispatcher_take(struct dispatcher *dispatcher, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_SAMPLE)
        take_sample(dispatcher, record);
    else if (record->type == PERF_RECORD_LOST)
        dispatcher_count_lost(dispatcher, record->lost);
    else if (record->type == PERF_RECORD_THROTTLE)
        feed_loss(dispatcher->tasks.feed, 0, 1);
    else if (!is_nameless(record))
        take_task_record(dispatcher, record);
}
