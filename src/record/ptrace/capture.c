#include "record/ptrace/capture.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "record/kernel_entry.h"
#include "target/tracee.h"

// One sample speaks for no more than this. Longer gaps mean that the sampler was not looking.
#define MOST_PERIODS_IN_SAMPLE 12
#define LONG_SAMPLE (50 * NS_PER_MS)

#define MAPS_LEAST_COST (10 * NS_PER_US)
#define MAPS_COST_FACTOR 100 // reading mappings takes about 1% of the time at most
#define MAPS_MAX_AGE (100 * NS_PER_MS)

void capture_init(struct capture *capture, struct ptrace_tasks *tasks, uint64_t period)
{
    *capture = (struct capture){ .tasks = tasks, .period = period, .random = { clock_now() } };
}

void capture_deinit(struct capture *capture)
{
    vec_deinit(&capture->frames);
}

// The executable and the C library stay for as long as the program does.
static bool may_be_unloaded(const struct code_origin *origin, const struct code_origin *executable)
{
    if (origin->kind != CODE_FILE)
        return true;
    return origin != executable && !origin->is_payoffs &&
           !text_starts_with(path_base(origin->path), "libc.so");
}

static bool rests_on_loaded_code(const struct frame_vec *frames, const struct process *process,
                                 struct address_space *space)
{
    const struct code_origin *executable = space_locate(space, process->layout.code_start).origin;
    vec_foreach (frame, frames) {
        if (may_be_unloaded(frame->origin, executable))
            return true;
    }
    return false;
}

// Nothing announces that one library has taken another's place, so where that would matter, look
// as often as is cheap. A process that is known to unload code is looked at whenever it could have
// loaded more.
static bool are_mappings_stale(const struct frame_vec *frames, const struct process *process,
                               struct address_space *space, uint64_t now)
{
    uint64_t age = now - process->maps_time;
    uint64_t cheap_age = MAPS_COST_FACTOR * process->maps_cost;
    if (age >= MAX(cheap_age, MAPS_MAX_AGE))
        return true;
    return process->may_have_new_code && (age >= cheap_age || space_has_lost_code(space)) &&
           rests_on_loaded_code(frames, process, space);
}

static void refresh_mappings(struct process *process, struct address_space *space)
{
    uint64_t now = clock_now();
    space_refresh(space, 0);
    // One slow reading, which opened a file or lost the CPU, says little about the next.
    process->maps_cost = MIN(clock_now() - now, MAX(2 * process->maps_cost, MAPS_LEAST_COST));
    process->maps_time = now;
    process->may_have_new_code = false;
}

// Returns whether the frames reach the root.
static bool unwind(struct capture *capture, struct process *process,
                   const struct unwind_start *start)
{
    capture->frames.count = 0;
    bool is_whole = process->maps_time && unwind_stack(start, &capture->frames);
    if (process->maps_time &&
        !are_mappings_stale(&capture->frames, process, start->space, clock_now()))
        return is_whole;
    refresh_mappings(process, start->space);
    capture->frames.count = 0;
    return unwind_stack(start, &capture->frames);
}

static void post_sample(struct capture *capture, struct thread *thread,
                        const struct thread_stop *stop, uint64_t cpu_time)
{
    bool is_in_call = stop->place != STOP_IN_USER_CODE;
    struct ptrace_tasks *tasks = capture->tasks;
    struct raw_sample sample = {
        .time = clock_now(),
        .cpu_time = cpu_time,
        .pid = stop->pid,
        .tid = stop->tid,
        .cpu = thread->stat.cpu,
        .is_in_kernel = is_in_call,
        .has_syscall = is_in_call,
        .syscall = (uint32_t)stop->regs->orig_rax,
        .has_regs = true,
        .regs = regs_to_x86(stop->regs),
    };
    struct unwind_start start = {
        .regs = &sample.regs,
        .known_regs = UNWIND_ALL_REGS,
        .is_32_bit = !regs_are_64_bit(stop->regs),
        .space = spaces_get(tasks->spaces, stop->pid),
        .stack = { stack_window_read, &capture->window },
    };
    stack_window_open(&capture->window, stop->tid);
    sample.is_truncated = !unwind(capture, thread->process, &start);
    struct code_place place = space_locate(start.space, sample.regs.ip);
    sample.is_in_kernel |= kernel_entry_is_fault(&sample.regs, place.image, place.address);
    sample.depth = capture->frames.count;
    sample.frames = capture->frames.items;
    feed_sample(tasks->feed, &sample);
    clocks_add_sample(tasks->clocks, &sample);
    wait_poller_add_sample(tasks->wait_poller, &sample);
}

// A stop waits for the end of a long call, so the kernel's time since the last one counts as well.
static uint64_t longest_sample(const struct capture *capture, const struct thread *thread,
                               const struct thread_stop *stop)
{
    uint64_t longest = MAX(MOST_PERIODS_IN_SAMPLE * capture->period, LONG_SAMPLE);
    if (stop->place == STOP_IN_USER_CODE)
        return longest;
    return longest + thread->stat.system_time - MIN(thread->system_time, thread->stat.system_time);
}

// No tick asked for the stop that ends a transfer. It counts as often as one would have come.
static bool is_fair(struct capture *capture, const struct thread_stop *stop, uint64_t cpu_time)
{
    return stop->place != STOP_AFTER_TRANSFER ||
           random_below(&capture->random, capture->period) < cpu_time;
}

void capture_stop(struct capture *capture, const struct thread_stop *stop)
{
    struct ptrace_tasks *tasks = capture->tasks;
    struct thread *thread = ptrace_tasks_thread(tasks, stop->tid);
    if (!thread || !ptrace_tasks_read_stat(tasks, thread) ||
        !ptrace_tasks_read_schedule(tasks, thread))
        return;
    thread->was_refused = false;
    if (thread->schedule.cpu_time <= thread->charged_time)
        return;
    uint64_t cpu_time = thread->schedule.cpu_time - thread->charged_time;
    if (!is_fair(capture, stop, cpu_time))
        return;
    post_sample(capture, thread, stop, MIN(cpu_time, longest_sample(capture, thread, stop)));
    thread->charged_time = thread->schedule.cpu_time;
    thread->system_time = thread->stat.system_time;
}
