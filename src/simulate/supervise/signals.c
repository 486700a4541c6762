// A handler must see the program's own registers, and may change them. A fault happens at a known
// point, from which those are worked out. Any other signal is held back until the thread has come
// to its next superblock or system call.
#include "base/clock.h"
#include "simulate/supervise/internal.h"
#include "target/restart.h"
#include "target/tracee.h"
#include "target/transfer.h"

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define FAULT_SIGNALS                                                                     \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

#define ALIGNMENT_CHECK_FLAG (1ULL << 18)

// A timer that is faster than its signals can be passed on would let the program get nowhere.
#define FAST_TIMER_PERIOD (2 * NS_PER_MS)
#define TIME_TO_GET_ON (500 * NS_PER_US)

// No signal can be held back across a system call, so a timer that is faster still bars them all.
#define MOST_CALL_STALLS 1000

// The kernel resets the handler of a fault that it finds blocked, so those stay as they were.
void sim_mask_signals(struct sim_thread *thread)
{
    if (thread->is_masked || !tracee_get_signal_mask(thread->tid, &thread->own_mask))
        return;
    thread->is_masked = true;
    tracee_set_signal_mask(thread->tid, thread->own_mask | ~FAULT_SIGNALS);
}

// The interruption takes effect once the kernel has set up the handler's frame, if there is one,
// and before any instruction runs.
void sim_deliver_deferred(struct sim_thread *thread)
{
    siginfo_t info = thread->deferred.items[0];
    memmove(thread->deferred.items, thread->deferred.items + 1,
            --thread->deferred.count * sizeof info);
    if (thread->is_masked)
        tracee_set_signal_mask(thread->tid, thread->own_mask);
    thread->is_masked = false;
    thread->phase = PHASE_DELIVERING;
    tracee_set_regs(thread->tid, &thread->regs);
    ptrace(PTRACE_SETSIGINFO, thread->tid, NULL, &info);
    ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
    sim_continue(thread, info.si_signo);
}

static bool is_fault(const siginfo_t *info)
{
    return SIGNAL_BIT(info->si_signo) & FAULT_SIGNALS && info->si_code > 0;
}

static bool is_from_timer(const siginfo_t *info)
{
    return info->si_code == SI_TIMER || (info->si_code == SI_KERNEL && !is_fault(info));
}

// Whether the timer has fired again before the thread could get back to its system call.
static bool stalls_call(struct sim_thread *thread, enum position position, const siginfo_t *info)
{
    if (!is_from_timer(info))
        return false;
    if (position != POSITION_DISPATCHING)
        thread->call_stalls = 0;
    bool stalls = position == POSITION_DISPATCHING && thread->regs.r10 == thread->put_off_call;
    thread->call_stalls += stalls;
    return stalls;
}

static void yield_to_timer(struct supervisor *supervisor, struct sim_thread *thread,
                           const siginfo_t *info)
{
    sim_make_native(thread, POSITION_DISPATCHING);
    vec_push(&thread->deferred, *info);
    sim_give_up(supervisor, thread,
                error_new("its timer sends SIG%s faster than the simulator can pass it on. "
                          "Give the timer a period of 1 ms or more",
                          sigabbrev_np(info->si_signo) ?: "RT"));
}

static bool is_from_fast_timer(struct sim_thread *thread, const siginfo_t *info)
{
    if (!is_from_timer(info))
        return false;
    uint64_t last = thread->last_timer_signal;
    thread->last_timer_signal = clock_now();
    return thread->last_timer_signal - last < FAST_TIMER_PERIOD;
}

static void defer(struct sim_thread *thread, const siginfo_t *info, bool lets_it_get_on)
{
    vec_push(&thread->deferred, *info);
    sim_mask_signals(thread);
    sim_set_attention(thread, true, !lets_it_get_on);
    sim_continue(thread, 0);
    if (lets_it_get_on) {
        struct timespec pause = ns_to_timespec(TIME_TO_GET_ON);
        nanosleep(&pause, NULL);
        sim_set_attention(thread, true, true);
    }
}

// A fault goes before what was deferred, because it cannot wait.
static void deliver(struct sim_thread *thread, const siginfo_t *info)
{
    vec_push(&thread->deferred, *info);
    if (is_fault(info)) {
        *vec_last(&thread->deferred) = thread->deferred.items[0];
        thread->deferred.items[0] = *info;
    }
    sim_deliver_deferred(thread);
}

static bool can_deliver_at(enum position position, const siginfo_t *info, bool is_hasty)
{
    switch (position) {
    case POSITION_BEFORE_CALL:
    case POSITION_AFTER_CALL:
        return true;
    case POSITION_DISPATCHING:
        return !is_hasty;
    case POSITION_FAULT_POINT:
        return is_fault(info);
    default:
        return false;
    }
}

// A program may turn on the alignment check, as the JVM does to tell a 386 from a 486. The
// simulator's own accesses are not all aligned.
static void excuse_access(struct sim_thread *thread)
{
    thread->is_excused = true;
    thread->regs.eflags &= ~ALIGNMENT_CHECK_FLAG;
    tracee_set_regs(thread->tid, &thread->regs);
    tracee_resume(thread->tid, PTRACE_SINGLESTEP, 0);
}

bool sim_end_excuse(struct sim_thread *thread, int signal)
{
    thread->is_excused = false;
    thread->regs.eflags |= ALIGNMENT_CHECK_FLAG;
    tracee_set_regs(thread->tid, &thread->regs);
    if (signal == SIGTRAP)
        sim_continue(thread, 0);
    return signal == SIGTRAP;
}

static void handle_in_translation(struct supervisor *supervisor, struct sim_thread *thread,
                                  siginfo_t *info)
{
    enum position position = sim_position(thread);
    bool stalls = stalls_call(thread, position, info);
    bool is_hasty = is_from_fast_timer(thread, info) && !stalls;
    if (stalls && thread->call_stalls == MOST_CALL_STALLS) {
        yield_to_timer(supervisor, thread, info);
    } else if (position == POSITION_TRAPPED && info->si_signo == SIGSTOP &&
               info->si_code == SI_TKILL) {
        sim_handle_trap(supervisor, thread);
    } else if (can_deliver_at(position, info, is_hasty)) {
        if (position == POSITION_AFTER_CALL) {
            restart_broken_call(thread->tid, &thread->regs);
            tracee_get_regs(thread->tid, &thread->regs);
        }
        uint64_t translated = thread->regs.rip;
        sim_make_native(thread, position);
        if (is_fault(info) && (uint64_t)info->si_addr == translated)
            info->si_addr = (void *)thread->regs.rip;
        if (position != POSITION_AFTER_CALL || !sim_begin_transfer(thread, info->si_signo))
            deliver(thread, info);
    } else if (info->si_signo == SIGSTOP) {
        sim_continue(thread, SIGSTOP);
    } else if (info->si_signo == SIGBUS && info->si_code == BUS_ADRALN) {
        excuse_access(thread);
    } else if (is_fault(info)) {
        const struct sim_client *client = &supervisor->options.client;
        client->trouble(client->context,
                        error_new("thread %d got SIG%s in the simulator's own code, perhaps for "
                                  "setting the trap flag or writing to the simulator's memory",
                                  thread->tid, sigabbrev_np(info->si_signo)));
        kill(thread->pid, SIGKILL);
    } else {
        defer(thread, info, is_hasty);
    }
}

void sim_handle_signal(struct supervisor *supervisor, struct sim_thread *thread, int signal)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info) < 0)
        return;
    bool is_stepping = thread->phase == PHASE_STEPPING && is_fault(&info);
    if (thread->phase == PHASE_TRANSLATED) {
        handle_in_translation(supervisor, thread, &info);
    } else if (!thread->space) {
        sim_continue(thread, signal);
    } else if (thread->transfer && transfer_outlasts(thread->transfer, signal)) {
        sim_continue(thread, 0);
    } else if (thread->transfer) {
        sim_end_transfer(thread);
        deliver(thread, &info);
    } else if (is_stepping && signal == SIGTRAP) {
        sim_end_step(supervisor, thread, true);
    } else {
        if (is_stepping && signal == SIGILL)
            sim_end_step(supervisor, thread, false);
        deliver(thread, &info);
    }
}
