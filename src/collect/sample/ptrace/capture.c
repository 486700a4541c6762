#include "collect/sample/ptrace/capture.h"

#include "base/clock.h"
#include "collect/sample/kernel_entry.h"
#include "target/tracee.h"

// One sample speaks for no more than this. Longer gaps mean that the sampler was not looking.
#define MOST_PERIODS_IN_SAMPLE 12
#define LONG_SAMPLE (50 * NS_PER_MS)

#define OVERDUE_PERIODS 6

#define MAPS_LEAST_COST (10 * NS_PER_US)
#define MAPS_COST_FACTOR 100 // reading mappings takes about 1% of the time at most
#define MAPS_MAX_AGE (100 * NS_PER_MS)

void capture_init(struct capture *capture, struct ptrace_tasks *tasks, uint64_t period)
{
    *capture = (struct capture){ .tasks = tasks, .period = period };
    fairness_init(&capture->fairness);
}

void capture_deinit(struct capture *capture)
{
    fairness_deinit(&capture->fairness);
    vec_deinit(&capture->frames);
}

// Nothing announces that one library has taken another's place, so look as often as is cheap. A
// process that is known to unload code is looked at whenever it could have loaded more.
static void refresh_mappings(struct process *process, struct address_space *space, uint64_t now)
{
    uint64_t cheap_age = MAPS_COST_FACTOR * process->maps_cost;
    uint64_t max_age = MAX(cheap_age, MAPS_MAX_AGE);
    if (process->may_have_new_code)
        max_age = space_has_lost_code(space) ? 0 : cheap_age;
    if (now - process->maps_time < max_age)
        return;
    space_refresh(space, 0);
    // One slow reading, which opened a file or lost the CPU, says little about the next.
    process->maps_cost = MIN(clock_now() - now, MAX(2 * process->maps_cost, MAPS_LEAST_COST));
    process->maps_time = now;
    process->may_have_new_code = false;
}

static void post_sample(struct capture *capture, struct thread *thread,
                        const struct thread_stop *stop, uint64_t cpu_time, bool is_in_call)
{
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
        .feed = tasks->feed,
    };
    refresh_mappings(thread->process, start.space, sample.time);
    struct code_place place = space_locate(start.space, sample.regs.ip);
    sample.is_in_kernel |= kernel_entry_is_fault(&sample.regs, place.image, place.address);
    stack_window_open(&capture->window, stop->tid);
    capture->frames.count = 0;
    sample.is_truncated = !unwind_stack(&start, &capture->frames);
    sample.depth = capture->frames.count;
    sample.frames = capture->frames.items;
    feed_sample(tasks->feed, &sample);
    clocks_add_sample(tasks->clocks, &sample);
    lookout_add_sample(tasks->lookout, &sample);
}

static uint64_t longest_sample(const struct capture *capture)
{
    return MAX(MOST_PERIODS_IN_SAMPLE * capture->period, LONG_SAMPLE);
}

// What the call is not allowed waits for a stop in user code. If none comes, calls must follow each
// other closely, and then the way into and out of them counts too.
static void charge_call(struct capture *capture, struct thread *thread,
                        const struct thread_stop *stop, uint64_t cpu_time)
{
    uint64_t wanted = MIN(cpu_time, longest_sample(capture));
    uint64_t taken = allowance_take_kernel(&thread->allowance, wanted, capture->period);
    bool is_in_call = taken > 0;
    if (!taken && cpu_time > longest_sample(capture))
        taken = allowance_take_crossing(&thread->allowance, wanted, capture->period);
    if (!taken)
        return;
    thread->charged_time += taken;
    post_sample(capture, thread, stop, taken, is_in_call);
}

void capture_stop(struct capture *capture, const struct thread_stop *stop)
{
    struct ptrace_tasks *tasks = capture->tasks;
    struct thread *thread = ptrace_tasks_thread(tasks, stop->tid);
    if (!thread)
        return;
    uint64_t earlier_queue_time = thread->schedule.queue_time;
    if (!ptrace_tasks_read_stat(tasks, thread) || !ptrace_tasks_read_schedule(tasks, thread))
        return;
    thread->at_stop = thread->schedule;
    if (thread->schedule.cpu_time <= thread->charged_time)
        return;

    uint64_t cpu_time = thread->schedule.cpu_time - thread->charged_time;
    uint64_t queued = thread->schedule.queue_time - earlier_queue_time;
    // Only an interrupt can have parked a thread in user code, so that will do when fair stops are
    // few.
    bool will_do = stop->place == STOP_IN_USER_CODE && cpu_time > OVERDUE_PERIODS * capture->period;
    if (!fairness_allows(&capture->fairness, &thread->tick, stop, queued) && !will_do)
        return;
    allowance_update(&thread->allowance, thread->stat.system_time, cpu_time);
    if (stop->place == STOP_IN_CALL) {
        charge_call(capture, thread, stop, cpu_time);
        return;
    }
    thread->charged_time = thread->schedule.cpu_time;
    bool was_transferring = stop->place == STOP_AFTER_TRANSFER; // which took all of it
    post_sample(capture, thread, stop,
                was_transferring ? cpu_time : MIN(cpu_time, longest_sample(capture)),
                was_transferring);
}
