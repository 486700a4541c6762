#include "collect/sample/perf/intake.h"

static const struct code_origin kernel = { .kind = CODE_KERNEL };
static const struct code_origin unmapped = { .kind = CODE_UNMAPPED };

void intake_init(struct intake *intake, struct feed *feed, struct intake_options options)
{
    *intake = (struct intake){ .period = options.period };
    intake->tasks = (struct perf_tasks){
        .feed = feed,
        .spaces = spaces_create(),
        .stacks = stacks_create(feed, !options.is_system_wide),
        .clocks = clocks_create(feed, options.sees_kernel),
    };
}

void intake_deinit(struct intake *intake)
{
    vec_deinit(&intake->frames);
    perf_tasks_deinit(&intake->tasks);
    clocks_destroy(intake->tasks.clocks);
    stacks_destroy(intake->tasks.stacks);
    spaces_destroy(intake->tasks.spaces);
}

static void add_kernel_frames(const struct perf_sample *sample, struct frame_vec *frames)
{
    struct cursor chain = sample->call_chain;
    while (cursor_left(&chain)) {
        uint64_t address = cursor_u64(&chain);
        if (address < PERF_CONTEXT_MAX)
            vec_push(frames, (struct raw_frame){ &kernel, address, frames->count > 0 });
    }
    if (!frames->count)
        vec_push(frames, (struct raw_frame){ &kernel, sample->ip, false });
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

// CPU-wide events also catch threads that have no id in our namespace, or have given theirs up.
static bool is_nameless(const struct perf_record *record)
{
    return record->pid <= 0 || record->tid <= 0;
}

static void add_frames(struct intake *intake, const struct perf_record *record,
                       struct raw_sample *sample)
{
    if (sample->is_in_kernel)
        add_kernel_frames(&record->sample, &intake->frames);
    if (is_nameless(record)) {
        sample->pid = sample->tid = FEED_NAMELESS_ID;
        if (!sample->is_in_kernel)
            vec_push(&intake->frames, (struct raw_frame){ &unmapped, 0, false });
        return;
    }
    if (sample->is_in_kernel && perf_tasks_has_just_ended(&intake->tasks, record))
        return;
    perf_tasks_meet(&intake->tasks, record);
    if (perf_tasks_is_kernel_thread(&intake->tasks, record->pid))
        sample->is_truncated = false;
    else if (record->sample.regs_abi != PERF_SAMPLE_REGS_ABI_NONE)
        add_user_frames(intake, record, sample);
}

static void take_sample(struct intake *intake, const struct perf_record *record)
{
    struct raw_sample sample = {
        .time = record->time,
        .cpu_time = intake->period,
        .pid = record->pid,
        .tid = record->tid,
        .cpu = record->cpu,
        .is_in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
        .is_truncated = true,
    };
    intake->frames.count = 0;
    add_frames(intake, record, &sample);
    if (!intake->frames.count)
        return;
    sample.frames = intake->frames.items;
    sample.depth = intake->frames.count;
    feed_sample(intake->tasks.feed, &sample);
    clocks_add_sample(intake->tasks.clocks, &sample);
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
