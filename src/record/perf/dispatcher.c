#include "record/perf/dispatcher.h"

#include "record/perf/call_chain.h"

static const struct code_origin unmapped = { .kind = CODE_UNMAPPED };

void intake_init(struct intake *intake, struct feed *feed, struct intake_options options)
{
    *intake = (struct intake){ .period = options.period };
    intake->tasks = (struct perf_tasks){
        .feed = feed,
        .spaces = options.archive ? spaces_create_recorded(options.archive) : spaces_create(),
        .stacks = stacks_create(!options.is_system_wide && !options.archive),
        .clocks = clocks_create(feed, options.sees_kernel),
        .is_recorded = options.archive,
    };
    intake->tasks.lookout = lookout_create(feed, intake->tasks.spaces);
    feed_follow_spaces(feed, intake->tasks.spaces);
}

void intake_deinit(struct intake *intake)
{
    vec_deinit(&intake->frames);
    perf_tasks_deinit(&intake->tasks);
    lookout_destroy(intake->tasks.lookout);
    clocks_destroy(intake->tasks.clocks);
    stacks_destroy(intake->tasks.stacks);
    spaces_destroy(intake->tasks.spaces);
}

static void add_user_frames(struct intake *intake, const struct perf_record *record,
                            struct raw_sample *sample)
{
    struct address_space *space = spaces_get(intake->tasks.spaces, record->pid);
    const struct x86_regs *regs = &record->sample.regs;

    // In the midst of an exec, the registers are still those of the program that has gone.
    if (sample->is_in_kernel && space_locate(space, regs->ip).origin->kind == CODE_UNMAPPED)
        return;
    sample->regs = *regs;
    sample->has_regs = record->sample.regs_abi == PERF_SAMPLE_REGS_ABI_64;
    sample->is_truncated = !stacks_unwind(intake->tasks.stacks, record, space, &intake->frames);
}

// With no copy of the stack, there is only what the kernel found by following frame pointers.
static void add_chained_frames(struct intake *intake, const struct perf_record *record,
                               struct raw_sample *sample)
{
    struct address_space *space = spaces_get(intake->tasks.spaces, record->pid);
    sample->is_truncated = !call_chain_add_user(record, space, &intake->frames);
    sample->regs = record->sample.regs;
    sample->has_regs = record->sample.regs_abi == PERF_SAMPLE_REGS_ABI_64 &&
                       record->sample.known_regs == UNWIND_ALL_REGS;
}

// CPU-wide events also catch threads that have no id in our namespace, or have given theirs up.
static bool is_nameless(const struct perf_record *record)
{
    return record->pid <= 0 || record->tid <= 0;
}

static void add_frames(struct intake *intake, const struct perf_record *record,
                       struct raw_sample *sample)
{
    if (sample->is_in_kernel)
        call_chain_add_kernel(&record->sample, &intake->frames);
    if (is_nameless(record)) {
        sample->pid = sample->tid = FEED_NAMELESS_ID;
        if (!sample->is_in_kernel)
            vec_push(&intake->frames, (struct raw_frame){ &unmapped, 0, .is_return = false });
        return;
    }
    if (sample->is_in_kernel && perf_tasks_has_just_ended(&intake->tasks, record))
        return;
    perf_tasks_meet(&intake->tasks, record);
    if (perf_tasks_is_kernel_thread(&intake->tasks, record->pid))
        sample->is_truncated = false;
    else if (sample->event && !record->sample.stack.size)
        add_chained_frames(intake, record, sample);
    else if (record->sample.regs_abi != PERF_SAMPLE_REGS_ABI_NONE)
        add_user_frames(intake, record, sample);
}

static struct raw_sample begin_sample(struct intake *intake, const struct perf_record *record)
{
    intake->frames.count = 0;
    return (struct raw_sample){
        .time = record->time,
        .pid = record->pid,
        .tid = record->tid,
        .cpu = record->cpu,
        .is_in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
        .is_truncated = true,
    };
}

static void take_sample(struct intake *intake, const struct perf_record *record)
{
    struct raw_sample sample = begin_sample(intake, record);
    sample.cpu_time = intake->period;
    add_frames(intake, record, &sample);
    if (!intake->frames.count)
        return;
    sample.frames = intake->frames.items;
    sample.depth = intake->frames.count;
    feed_sample(intake->tasks.feed, &sample);
    clocks_add_sample(intake->tasks.clocks, &sample);
    lookout_add_sample(intake->tasks.lookout, &sample);
}

void intake_take_event_sample(struct intake *intake, const struct perf_record *record,
                              const struct sample_cause *cause)
{
    const struct perf_sample *taken = &record->sample;
    struct raw_sample sample = begin_sample(intake, record);
    sample.event = cause->event;
    sample.count = cause->count;
    sample.aim = cause->aim;
    sample.access =
        (struct sample_access){ taken->data_address, taken->weight, taken->data_source };
    add_frames(intake, record, &sample);
    sample.frames = intake->frames.items;
    sample.depth = intake->frames.count;
    if (!cause->event->has_callers) {
        sample.depth = MIN(sample.depth, 1);
        sample.is_truncated = false;
    }
    feed_sample(intake->tasks.feed, &sample);
}

void intake_count_lost(struct intake *intake, uint64_t lost)
{
    intake->lost += lost;
    intake->has_new_loss = true;
    feed_loss(intake->tasks.feed, lost, 0);
    spaces_distrust(intake->tasks.spaces);
}

static void take_task_record(struct intake *intake, const struct perf_record *record)
{
    struct perf_tasks *tasks = &intake->tasks;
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
        intake->claimed_cpu_time += record->count;
        clocks_add_total(tasks->clocks, record->tid, record->count);
        break;
    default:
        break;
    }
}

void intake_take(struct intake *intake, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_SAMPLE)
        take_sample(intake, record);
    else if (record->type == PERF_RECORD_LOST)
        intake_count_lost(intake, record->lost);
    else if (record->type == PERF_RECORD_THROTTLE)
        feed_loss(intake->tasks.feed, 0, 1);
    else if (!is_nameless(record))
        take_task_record(intake, record);
}
