// The sampler on perf events. It wakes for a round every few milliseconds, and turns the records
// that the kernel has written meanwhile into posts to the feed.
#include "collect/sample/sampler.h"

#include <sched.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "collect/sample/perf/events.h"
#include "collect/sample/perf/tasks.h"
#include "target/program.h"

// Short enough to catch the files and the command line of a brief process.
#define ROUND_PAUSE (10 * NS_PER_MS)

#define SHORT_SLICE (100 * NS_PER_US)

struct perf_sampler {
    struct sampler base;
    struct program *program;
    struct feed *feed;
    struct events *events;
    struct spaces *spaces;
    struct stacks *stacks;
    struct clocks *clocks;
    struct perf_tasks tasks;
    struct frame_vec frames;
    uint64_t lost;
    bool has_new_loss;
    uint64_t claimed_cpu_time; // the sum of the threads' totals
};

static const struct code_origin kernel = { .kind = CODE_KERNEL };

static struct error *probe(void)
{
    struct perf_access access;
    return perf_probe(&access);
}

static struct error *create(struct program *program, const struct sampler_options *options,
                            struct feed *feed, struct sampler **result)
{
    struct perf_access access;
    struct events *events;
    TRY(perf_probe(&access));
    TRY(events_create(program->pid, options->rate, access, &events));

    struct perf_sampler *sampler = new_object(struct perf_sampler);
    *sampler = (struct perf_sampler){
        .base = { .type = &perf_sampler, .sees_kernel = access.sees_kernel },
        .program = program,
        .feed = feed,
        .events = events,
        .spaces = spaces_create(),
        .stacks = stacks_create(feed),
        .clocks = clocks_create(feed, access.sees_kernel),
    };
    sampler->tasks = (struct perf_tasks){
        .feed = feed,
        .spaces = sampler->spaces,
        .stacks = sampler->stacks,
        .clocks = sampler->clocks,
    };
    *result = &sampler->base;
    return NULL;
}

static void destroy(struct sampler *base)
{
    struct perf_sampler *sampler = (struct perf_sampler *)base;
    vec_deinit(&sampler->frames);
    perf_tasks_deinit(&sampler->tasks);
    clocks_destroy(sampler->clocks);
    stacks_destroy(sampler->stacks);
    spaces_destroy(sampler->spaces);
    events_destroy(sampler->events);
    free(sampler);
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

static void add_user_frames(struct perf_sampler *sampler, const struct perf_record *record,
                            struct raw_sample *sample)
{
    struct address_space *space = spaces_get(sampler->spaces, record->pid);
    const struct x86_regs *regs = &record->sample.regs;

    // In the midst of an exec, the registers are still those of the program that has gone.
    if (sample->is_in_kernel && space_locate(space, regs->ip).origin->kind == CODE_UNMAPPED)
        return;
    sample->regs = *regs;
    sample->has_regs = record->sample.regs_abi == PERF_SAMPLE_REGS_ABI_64;
    sample->is_truncated = !stacks_unwind(sampler->stacks, record, space, &sampler->frames);
}

static void take_sample(struct perf_sampler *sampler, const struct perf_record *record)
{
    struct raw_sample sample = {
        .time = record->time,
        .cpu_time = events_period(sampler->events),
        .pid = record->pid,
        .tid = record->tid,
        .cpu = record->cpu,
        .is_in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
        .is_truncated = true,
    };
    perf_tasks_meet(&sampler->tasks, record);
    sampler->frames.count = 0;
    if (sample.is_in_kernel)
        add_kernel_frames(&record->sample, &sampler->frames);
    if (record->sample.regs_abi != PERF_SAMPLE_REGS_ABI_NONE)
        add_user_frames(sampler, record, &sample);
    if (!sampler->frames.count)
        return;
    sample.frames = sampler->frames.items;
    sample.depth = sampler->frames.count;
    feed_sample(sampler->feed, &sample);
    clocks_add_sample(sampler->clocks, &sample);
}

static void count_lost(struct perf_sampler *sampler, uint64_t lost)
{
    sampler->lost += lost;
    sampler->has_new_loss = true;
    feed_loss(sampler->feed, lost, 0);
    spaces_distrust(sampler->spaces);
    if (events_are_cramped(sampler->events))
        feed_note(sampler->feed,
                  "Each CPU's buffer for samples has only %zu KiB. To lose fewer, raise the limit "
                  "on locked memory with ulimit -l, or sample less often.",
                  events_ring_size(sampler->events) / KIB);
}

static void take_record(void *context, const struct perf_record *record)
{
    struct perf_sampler *sampler = context;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        take_sample(sampler, record);
        break;
    case PERF_RECORD_MMAP2:
        perf_tasks_meet(&sampler->tasks, record);
        if (record->map.is_executable)
            space_map(spaces_get(sampler->spaces, record->pid), &record->map.mapping);
        break;
    case PERF_RECORD_FORK:
        perf_tasks_fork(&sampler->tasks, record);
        break;
    case PERF_RECORD_COMM:
        perf_tasks_name(&sampler->tasks, record);
        break;
    case PERF_RECORD_EXIT:
        perf_tasks_exit(&sampler->tasks, record);
        break;
    case PERF_RECORD_READ:
        sampler->claimed_cpu_time += record->count;
        clocks_add_total(sampler->clocks, record->tid, record->count);
        break;
    case PERF_RECORD_LOST:
        count_lost(sampler, record->lost);
        break;
    case PERF_RECORD_THROTTLE:
        feed_loss(sampler->feed, 0, 1);
        break;
    default:
        break;
    }
}

static void run_round(struct perf_sampler *sampler)
{
    AUTO_VEC struct u32_vec gone = { 0 };
    if (sampler->has_new_loss)
        perf_tasks_list_gone(&sampler->tasks, &gone);
    sampler->has_new_loss = false;

    stacks_begin_round(sampler->stacks);
    events_drain(sampler->events, take_record, sampler);

    uint64_t now = clock_now();
    vec_foreach (tid, &gone)
        perf_tasks_end(&sampler->tasks, (pid_t)*tid, now);
    clocks_poll(sampler->clocks, now);
}

static void finish(struct perf_sampler *sampler)
{
    events_stop(sampler->events);
    run_round(sampler);

    uint64_t lost = events_lost(sampler->events);
    if (lost > sampler->lost)
        count_lost(sampler, lost - sampler->lost);

    // The thread that ends holding the original events, not inherited ones, reports no total.
    uint64_t cpu_time = events_cpu_time(sampler->events);
    if (cpu_time > sampler->claimed_cpu_time)
        clocks_add_unclaimed_total(sampler->clocks, cpu_time - sampler->claimed_cpu_time);
    perf_tasks_end(&sampler->tasks, sampler->program->pid, clock_now());
    clocks_finish(sampler->clocks, &sampler->program->usage);
}

// From Linux 6.12, a thread that asks for a short slice gets a busy CPU sooner, though no more of
// it. Earlier kernels ignore the request. A slice of 0 is the usual one.
static void ask_for_slice(uint64_t slice)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attr;
    if (syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) != 0 || attr.policy != SCHED_OTHER)
        return;
    attr.runtime = slice;
    syscall(SYS_sched_setattr, 0, &attr, 0);
}

static void run(struct sampler *base)
{
    struct perf_sampler *sampler = (struct perf_sampler *)base;
    struct program *program = sampler->program;
    ask_for_slice(SHORT_SLICE);
    while (!program->has_ended) {
        uint64_t pause = stacks_pause(sampler->stacks, ROUND_PAUSE);
        bool has_news = events_wait(sampler->events, program_fd(program), pause);
        run_round(sampler);
        if (has_news)
            program_poll(program);
    }
    finish(sampler);
    ask_for_slice(0);
}

const struct sampler_type perf_sampler = {
    .name = "perf",
    .default_rate = 1000,
    .probe = probe,
    .create = create,
    .run = run,
    .destroy = destroy,
};
