// Finds the threads that have stopped, and sorts out why. A stop is only peeked at: resuming the
// thread uses it up, and other children of payoff's are left for their owners.
#include <errno.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "simulate/supervise/internal.h"
#include "target/restart.h"
#include "target/seize.h"
#include "target/tracee.h"
#include "target/wait.h"

#define TRACE_OPTIONS                                                                         \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL)

// So that a busy program cannot keep the caller from its signals and its clock.
#define STOPS_PER_TURN 64

struct supervisor *supervisor_create(const struct supervisor_options *options)
{
    struct supervisor *supervisor = new_object(struct supervisor);
    supervisor->options = *options;
    // A window is paced by the process's own CPU time, and sharing must be seen as it happens.
    bool may_lag = !options->holds_at_calls && !(options->plan->config.models & MODEL_SHARING);
    supervisor->drainers = drainers_create(may_lag);
    return supervisor;
}

void supervisor_destroy(struct supervisor *supervisor)
{
    while (supervisor->threads.count)
        sim_thread_destroy(supervisor, vec_last(&supervisor->threads)->value);
    drainers_destroy(supervisor->drainers);
    sim_thread_map_deinit(&supervisor->threads);
    trace_hazard_cache_deinit(&supervisor->trace_hazards);
    free(supervisor);
}

struct error *supervisor_follow(struct supervisor *supervisor, pid_t child)
{
    int errnum = seize(child, TRACE_OPTIONS);
    if (errnum)
        return seize_explain(child, 0, errnum);
    supervisor->child = child;
    sim_thread_create(supervisor, child, child, PHASE_LAUNCHING);
    return NULL;
}

static struct error *adopt(struct supervisor *supervisor, pid_t pid, pid_t tid,
                           struct sim_space **space)
{
    struct sim_thread *thread = sim_thread_create(supervisor, pid, tid, PHASE_HELD);
    if (!tracee_get_regs(tid, &thread->regs))
        return error_errno("thread %d is not traced and stopped", tid);
    if (!regs_are_64_bit(&thread->regs))
        return error_new("it is a 32-bit program");
    if (restart_is_pending(&thread->regs))
        restart_now(&thread->regs);
    tracee_set_regs(tid, &thread->regs);
    thread->own_gs_base = thread->regs.gs_base;
    TRY(sim_thread_settle(supervisor, thread, *space));
    *space = thread->space;
    return NULL;
}

struct error *supervisor_adopt(struct supervisor *supervisor, pid_t pid, const struct pid_vec *tids)
{
    struct sim_space *space = NULL;
    supervisor->adopted = tids;
    vec_foreach (tid, tids)
        TRY(adopt(supervisor, pid, *tid, &space));
    return NULL;
}

struct error *sim_adopt_again(struct supervisor *supervisor, const struct sim_thread *sibling)
{
    struct sim_space *space = sibling->space;
    vec_foreach (tid, supervisor->adopted) {
        struct sim_thread **known = sim_thread_map_find(&supervisor->threads, *tid);
        if (!known)
            TRY(adopt(supervisor, sibling->pid, *tid, &space));
        else if ((*known)->phase == PHASE_HELD)
            tracee_get_regs(*tid, &(*known)->regs);
    }
    return NULL;
}

static void handle_call_stop(struct supervisor *supervisor, struct sim_thread *thread)
{
    if (thread->phase == PHASE_CALLING)
        sim_enter_call(thread);
    else if (thread->transfer)
        sim_advance_transfer(supervisor, thread);
    else if (thread->space)
        sim_end_call(supervisor, thread);
    else
        sim_start_process(supervisor, thread);
}

static bool is_native(const struct sim_thread *thread)
{
    return thread->phase == PHASE_UNBORN || thread->phase == PHASE_DELIVERING;
}

static void handle_interruption(struct supervisor *supervisor, struct sim_thread *thread)
{
    if (thread->phase == PHASE_TRANSLATED && thread->space->run_request != RUN_REQUEST_RUN &&
        sim_position(thread) == POSITION_AFTER_CALL) {
        restart_broken_call(thread->tid, &thread->regs);
        tracee_get_regs(thread->tid, &thread->regs);
        sim_make_native(thread, POSITION_AFTER_CALL);
        sim_proceed(supervisor, thread);
    } else if (!is_native(thread)) {
        sim_continue(thread, 0);
    } else if (thread->space) {
        sim_proceed(supervisor, thread);
    } else {
        sim_start_process(supervisor, thread);
    }
}

// The thread is interrupted once more when job control lets it go on. If it is to be let go, it
// runs to where it can be, and the kernel then stops it again.
static void handle_job_control(struct supervisor *supervisor, struct sim_thread *thread, int signal)
{
    if (thread->space && thread->space->run_request != RUN_REQUEST_RUN) {
        handle_interruption(supervisor, thread);
        return;
    }
    wait_consume(thread->tid); // or gVisor would go on reporting the stop
    ptrace(PTRACE_LISTEN, thread->tid, NULL, NULL);
    thread->job_stop = signal;
}

static void handle_ending(struct supervisor *supervisor, struct sim_thread *thread)
{
    if (thread->space)
        sim_park_cursor(thread);
    thread->phase = PHASE_ENDING;
    sim_continue(thread, 0);
    sim_thread_retire(supervisor, thread);
}

// A trial's filter cannot know of later threads, and so stops one that signals itself.
static void handle_filter_stop(struct sim_thread *thread)
{
    if (thread->regs.orig_rax != SYS_tkill || (pid_t)thread->regs.rdi != thread->tid) {
        thread->regs.orig_rax = UINT64_MAX;
        tracee_set_regs(thread->tid, &thread->regs);
    }
    sim_continue(thread, 0);
}

static void handle_stop(struct supervisor *supervisor, struct sim_thread *thread,
                        struct wait_event event)
{
    if (event.kind == WAIT_EXEC) {
        sim_handle_exec(supervisor, thread->pid);
        return;
    }
    if (!tracee_get_regs(thread->tid, &thread->regs))
        return; // it has just been killed
    if (event.kind == WAIT_SECCOMP) {
        handle_filter_stop(thread);
        return;
    }
    if (thread->is_excused && sim_end_excuse(thread, wait_pending_signal(event)))
        return;
    thread->job_stop = 0;
    thread->can_take_signal = event.kind == WAIT_SIGNAL;
    if (thread->can_take_signal)
        sim_handle_signal(supervisor, thread, event.signal);
    else if (event.kind == WAIT_SYSCALL)
        handle_call_stop(supervisor, thread);
    else if (event.kind == WAIT_EXIT)
        handle_ending(supervisor, thread);
    else if (event.kind == WAIT_INTERRUPT)
        handle_interruption(supervisor, thread);
    else if (event.kind == WAIT_GROUP_STOP)
        handle_job_control(supervisor, thread, event.signal);
    else
        sim_handle_birth(supervisor, thread);
}

// Returns whether there was anything to handle.
static bool handle_event(struct supervisor *supervisor, struct sim_thread *thread,
                         struct wait_event event)
{
    if (wait_is_stop(event)) {
        handle_stop(supervisor, thread, event);
        return true;
    }
    if (event.kind != WAIT_ENDED)
        return false;
    if (thread->tid != supervisor->child)
        wait_reap(thread->tid);
    sim_thread_destroy(supervisor, thread);
    return true;
}

// A thread whose maker was killed before it could report it must still be seen off.
static bool see_off_stray(const struct supervisor *supervisor, struct wait_event event)
{
    uint64_t pid;
    if (!procfs_status_field(event.tid, 0, "Tgid", 10, &pid) || (pid_t)pid == event.tid ||
        !sim_thread_map_find(&supervisor->threads, (pid_t)pid))
        return false;
    if (event.kind == WAIT_ENDED)
        return wait_reap(event.tid);
    return event.kind == WAIT_EXIT && tracee_resume(event.tid, PTRACE_CONT, 0);
}

// Each thread in turn, so that none is kept waiting by a busier one.
static bool attend_to_each(struct supervisor *supervisor)
{
    bool has_found = false;
    for (size_t i = supervisor->threads.count; i--;) {
        if (i >= supervisor->threads.count)
            continue;
        struct sim_thread *thread = supervisor->threads.items[i].value;
        has_found |= handle_event(supervisor, thread, wait_peek(thread->tid));
    }
    return has_found;
}

static bool attend_to_first(struct supervisor *supervisor)
{
    struct wait_event event = wait_peek(WAIT_ANY);
    if (event.tid <= 0)
        return false;
    struct sim_thread **thread = sim_thread_map_find(&supervisor->threads, event.tid);
    if (!thread)
        return attend_to_each(supervisor) || see_off_stray(supervisor, event);
    return handle_event(supervisor, *thread, event);
}

bool supervisor_attend(struct supervisor *supervisor)
{
    unsigned count = 0;
    while (count < STOPS_PER_TURN && attend_to_first(supervisor))
        count++;
    if (count == STOPS_PER_TURN)
        attend_to_each(supervisor);
    sim_release_last(supervisor);
    return count == STOPS_PER_TURN;
}

bool supervisor_follows_child(const struct supervisor *supervisor)
{
    vec_foreach (entry, &supervisor->threads) {
        if (entry->value->pid == supervisor->child)
            return true;
    }
    return false;
}

void supervisor_list_processes(const struct supervisor *supervisor, struct pid_vec *pids)
{
    AUTO(id_map_deinit) struct id_map listed = { 0 };
    vec_foreach (entry, &supervisor->threads) {
        const struct sim_thread *thread = entry->value;
        if (thread->phase != PHASE_ENDING && !(*id_map_get(&listed, (uint64_t)thread->pid, NULL))++)
            vec_push(pids, thread->pid);
    }
}

// Other processes depend on payoff to go on, but a terminal stops them too.
int supervisor_job_stop(const struct supervisor *supervisor)
{
    int signal = 0;
    bool has_others = false;
    vec_foreach (entry, &supervisor->threads) {
        const struct sim_thread *thread = entry->value;
        if (thread->pid != supervisor->child)
            has_others = true;
        else if (thread->job_stop)
            signal = thread->job_stop;
        else if (thread->phase != PHASE_ENDING)
            return 0;
    }
    return signal == SIGSTOP && has_others ? 0 : signal;
}

bool supervisor_is_idle(const struct supervisor *supervisor)
{
    vec_foreach (entry, &supervisor->threads) {
        if (entry->value->phase != PHASE_HELD && entry->value->phase != PHASE_ENDING)
            return false;
    }
    return true;
}

static enum wait_progress step_to_idle(void *supervisor)
{
    bool is_busy = supervisor_attend(supervisor);
    if (supervisor_is_idle(supervisor))
        return WAIT_DONE;
    return is_busy ? WAIT_AGAIN : WAIT_SLEEP;
}

void supervisor_wait_until_idle(struct supervisor *supervisor, uint64_t deadline)
{
    wait_loop(step_to_idle, supervisor, deadline);
}

static void set_every_run_request(struct supervisor *supervisor, enum run_request run_request)
{
    vec_foreach (entry, &supervisor->threads) {
        if (entry->value->space)
            sim_space_set_run_request(supervisor, entry->value->space, run_request);
    }
}

void supervisor_hold(struct supervisor *supervisor)
{
    set_every_run_request(supervisor, RUN_REQUEST_HOLD);
}

void supervisor_release(struct supervisor *supervisor)
{
    supervisor->is_releasing = true;
    set_every_run_request(supervisor, RUN_REQUEST_RELEASE);
    vec_foreach (entry, &supervisor->threads)
        ptrace(PTRACE_INTERRUPT, entry->key, NULL, NULL); // job control may have stopped it
}

void supervisor_resume(struct supervisor *supervisor)
{
    set_every_run_request(supervisor, RUN_REQUEST_RUN);
    vec_foreach (entry, &supervisor->threads) {
        if (entry->value->phase == PHASE_HELD && entry->value->space)
            sim_proceed(supervisor, entry->value);
    }
}

void supervisor_reset_counts(struct supervisor *supervisor)
{
    vec_foreach (entry, &supervisor->threads) {
        if (entry->value->space)
            sim_thread_reset_counts(entry->value);
    }
}

void supervisor_set_locality(struct supervisor *supervisor, bool is_on)
{
    vec_foreach (entry, &supervisor->threads) {
        if (entry->value->space && supervisor->options.plan->config.models & MODEL_LOCALITY)
            models_thread_set_locality(guest_trace(entry->value->slot.guest), is_on);
    }
}

double supervisor_fill(const struct supervisor *supervisor)
{
    vec_foreach (entry, &supervisor->threads) {
        if (entry->value->space)
            return models_shared_fill(supervisor->options.plan,
                                      shared_memory_models(&entry->value->space->memory));
    }
    return 0;
}

void supervisor_hand_back(struct supervisor *supervisor)
{
    while (supervisor->threads.count) {
        struct sim_thread *thread = vec_last(&supervisor->threads)->value;
        if (thread->space && thread->space->thread_count == 1 && thread->phase == PHASE_HELD)
            shared_memory_withdraw(&thread->space->memory, thread->tid);
        sim_thread_destroy(supervisor, thread);
    }
}
