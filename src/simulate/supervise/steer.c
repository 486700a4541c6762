// Decides where a stopped thread goes next.
#include "simulate/supervise/internal.h"

#include "target/tracee.h"
#include "target/wait.h"

#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)

void sim_continue(struct sim_thread *thread, int signal)
{
    enum __ptrace_request how = PTRACE_CONT;
    if (thread->phase == PHASE_CALLING || thread->phase == PHASE_RETURNING ||
        thread->phase == PHASE_TRANSFERRING)
        how = PTRACE_SYSCALL;
    else if (thread->phase == PHASE_STEPPING)
        how = PTRACE_SINGLESTEP;
    tracee_resume(thread->tid, how, signal);
}

void sim_run_natively(struct sim_thread *thread, enum phase phase)
{
    thread->phase = phase;
    thread->regs_before = thread->regs;
    tracee_set_regs(thread->tid, &thread->regs);
    sim_continue(thread, 0);
}

static void enter_translation(struct sim_thread *thread)
{
    bool is_wanted = thread->deferred.count > 0;
    if (is_wanted)
        sim_mask_signals(thread);
    sim_set_attention(thread, is_wanted, is_wanted);
    sim_make_translated(thread);
    thread->phase = PHASE_TRANSLATED;
    tracee_set_regs(thread->tid, &thread->regs);
    sim_continue(thread, 0);
}

static void hold(struct sim_thread *thread)
{
    thread->phase = PHASE_HELD;
    thread->regs.gs_base = thread->own_gs_base;
    tracee_set_regs(thread->tid, &thread->regs);
    wait_consume(thread->tid);
}

// Whether another thread of its process has yet to be let go, and does not itself wait for that.
static bool has_simulated_sibling(const struct supervisor *supervisor,
                                  const struct sim_thread *thread)
{
    vec_foreach (entry, &supervisor->threads) {
        const struct sim_thread *other = entry->value;
        if (other->pid == thread->pid && other->space && !other->goes_last)
            return true;
    }
    return false;
}

static void let_go(struct supervisor *supervisor, struct sim_thread *thread)
{
    hold(thread);
    if (thread->goes_last && has_simulated_sibling(supervisor, thread))
        return;
    if (supervisor->options.marks)
        marks_head(supervisor->options.marks)->has_native = true;
    if (thread->space && thread->space->must_be_unmapped && thread->space->thread_count == 1)
        shared_memory_withdraw(&thread->space->memory, thread->tid);
    if (tracee_resume(thread->tid, PTRACE_DETACH, 0))
        sim_thread_destroy(supervisor, thread);
    else
        thread->phase = PHASE_ENDING; // it has just been killed
}

void sim_release_last(struct supervisor *supervisor)
{
    for (size_t i = supervisor->threads.count; supervisor->some_go_last && i--;) {
        struct sim_thread *thread = supervisor->threads.items[i].value;
        if (thread->goes_last && thread->phase == PHASE_HELD)
            let_go(supervisor, thread);
    }
}

void sim_proceed(struct supervisor *supervisor, struct sim_thread *thread)
{
    enum run_request run_request = thread->space ? thread->space->run_request : RUN_REQUEST_RELEASE;
    if (thread->deferred.count && thread->can_take_signal)
        sim_deliver_deferred(thread);
    else if (thread->deferred.count || run_request == RUN_REQUEST_RUN)
        enter_translation(thread);
    else if (run_request == RUN_REQUEST_HOLD)
        hold(thread);
    else
        let_go(supervisor, thread);
}

void sim_give_up(struct supervisor *supervisor, struct sim_thread *thread, struct error *error)
{
    const struct supervisor_options *options = &supervisor->options;
    struct task_stat stat = { .name = "the program" };
    procfs_stat(thread->pid, 0, &stat);
    error = error_wrap(error, "the rest of %s (pid %d) is not simulated", stat.name, thread->pid);
    options->client.trouble(options->client.context, error);
    if (thread->space)
        sim_space_set_run_request(supervisor, thread->space,
                                  options->holds_at_calls ? RUN_REQUEST_HOLD : RUN_REQUEST_RELEASE);
    sim_proceed(supervisor, thread);
}

static struct error *explain(struct sim_thread *thread, uint64_t address)
{
    return translator_explain(&thread->space->translator, thread->tid, address);
}

static uint64_t current_key(const struct sim_thread *thread)
{
    return thread->regs.rip | (thread_locals(thread)->region_rsp ? GUEST_INSIDE : 0);
}

static enum translate_result translate_next(struct sim_thread *thread)
{
    if (thread->regs.rip & GUEST_INSIDE)
        return TRANSLATE_NO_CODE;
    return translator_provide(&thread->space->translator, thread->tid, current_key(thread));
}

static void provide_translation(struct supervisor *supervisor, struct sim_thread *thread)
{
    enum translate_result result = translate_next(thread);
    if (result == TRANSLATE_DONE)
        sim_proceed(supervisor, thread);
    else if (result == TRANSLATE_REFUSED)
        sim_give_up(supervisor, thread, explain(thread, thread->regs.rip));
    else if (result == TRANSLATE_FULL)
        sim_give_up(supervisor, thread, error_new("it has run more code than the simulator holds"));
    else
        sim_run_natively(thread, PHASE_STEPPING); // so that the fault is the processor's own
}

void sim_end_step(struct supervisor *supervisor, struct sim_thread *thread, bool has_run)
{
    const struct sim_client *client = &supervisor->options.client;
    uint64_t address = thread->regs_before.rip;
    if (has_run && address >= VSYSCALL_PAGE) {
        sim_proceed(supervisor, thread);
    } else if (has_run) {
        sim_give_up(supervisor, thread, explain(thread, address));
    } else if (client->remark) {
        AUTO_PTR(error_destroy) struct error *error = explain(thread, address);
        AUTO_FREE char *text = xasprintf("The processor raised SIGILL: %s.", error->message);
        client->remark(client->context, text);
    }
}

static void ask_about_call(struct supervisor *supervisor, struct sim_thread *thread)
{
    const struct sim_client *client = &supervisor->options.client;
    thread->regs.gs_base = thread->own_gs_base; // for a new thread to inherit
    enum sim_answer answer =
        client->answer ? client->answer(client->context, thread->tid, &thread->regs) : SIM_HOLD;
    struct error *error = answer == SIM_SKIP_AND_ADOPT ? sim_adopt_again(supervisor, thread) : NULL;
    if (answer == SIM_HOLD || answer == SIM_HOLD_AND_WAKE) {
        hold(thread);
    } else if (answer == SIM_MAKE_CALL) {
        sim_begin_call(supervisor, thread);
    } else if (error) {
        sim_give_up(supervisor, thread, error);
    } else {
        thread->regs.rip += SYSCALL_INSTRUCTION_SIZE;
        sim_proceed(supervisor, thread);
    }
    if (answer >= SIM_SKIP_AND_WAKE && !error)
        supervisor_resume(supervisor);
}

// A signal goes first. But under a fast timer one always waits, so the way is cleared meanwhile.
static void prepare_return(struct sim_thread *thread, uint64_t trap)
{
    if (trap == GUEST_TRAP_CALL)
        thread->put_off_call = thread->regs.rip;
    else if (trap != GUEST_TRAP_ATTENTION)
        translate_next(thread);
}

void sim_handle_trap(struct supervisor *supervisor, struct sim_thread *thread)
{
    uint64_t trap = thread_locals(thread)->trap;
    sim_make_native(thread, POSITION_TRAPPED);
    if (trap == GUEST_TRAP_STALE)
        sim_space_discard(supervisor, thread->space, current_key(thread));
    if (thread->deferred.count)
        prepare_return(thread, trap);

    if (thread->deferred.count || thread->space->run_request != RUN_REQUEST_RUN ||
        trap == GUEST_TRAP_ATTENTION)
        sim_proceed(supervisor, thread);
    else if (trap != GUEST_TRAP_CALL)
        provide_translation(supervisor, thread);
    else if (supervisor->options.holds_at_calls)
        ask_about_call(supervisor, thread);
    else
        sim_begin_call(supervisor, thread);
}
