#include "collect/sample/ptrace/fairness.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "collect/sample/time_slice.h"
#include "target/procfs.h"

#define PROMPT_WAKEUP (50 * NS_PER_US)
#define SHORT_SLICE (100 * NS_PER_US)

void fairness_init(struct fairness *fairness)
{
    *fairness = (struct fairness){ .schedule_fd = procfs_open(getpid(), gettid(), "schedstat") };
    // Otherwise a tick may wait for the program's next system call, and samples would gather there.
    time_slice_ask_for(SHORT_SLICE);
}

void fairness_deinit(struct fairness *fairness)
{
    fd_release(&fairness->schedule_fd);
}

static void read_queue_time(struct fairness *fairness)
{
    struct task_schedule own;
    if (procfs_schedule_from(fairness->schedule_fd, &own))
        fairness->queue_time = own.queue_time;
}

struct tick fairness_begin_tick(struct fairness *fairness, uint64_t now)
{
    uint64_t before = fairness->queue_time;
    read_queue_time(fairness);
    return (struct tick){ now, fairness->queue_time,
                          fairness->queue_time - before > PROMPT_WAKEUP };
}

// The kernel batches timers, so the tick's own tends to wake the program's sleepers as well.
static bool has_timed_out(const struct user_regs_struct *regs)
{
    switch (regs->orig_rax) {
    case SYS_poll:
        return regs->rax == 0 && (int)regs->rdx != 0;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return regs->rax == 0 && (int)regs->r10 != 0;
    case SYS_epoll_pwait2:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return regs->rax == 0;
    case SYS_futex:
        return (long)regs->rax == -ETIMEDOUT;
    default:
        return false;
    }
}

bool fairness_allows(struct fairness *fairness, const struct tick *tick,
                     const struct thread_stop *stop, uint64_t queued)
{
    read_queue_time(fairness);
    if (stop->place == STOP_IN_WAIT)
        return false;
    if (!queued || stop->place == STOP_AFTER_TRANSFER)
        return true;
    if (tick->is_late || has_timed_out(stop->regs))
        return false;
    // If it was the tick that took its CPU, it queued for no longer than it then took to stop.
    uint64_t own_delay = fairness->queue_time - tick->queue_time;
    return queued + own_delay <= clock_now() - tick->time;
}
