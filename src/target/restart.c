#include "target/restart.h"

#include <errno.h>
#include <sys/syscall.h>

#include "target/procfs.h"
#include "target/tracee.h"

// Results that only the kernel and tracers see.
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514 // restart unless a handler runs
#define ERESTART_RESTARTBLOCK 516

// The calls that give EINTR having done nothing. Others, close() above all, must not be repeated.
static const unsigned restartable_calls[] = {
    SYS_epoll_wait,
    SYS_epoll_pwait,
    SYS_epoll_pwait2,
    SYS_rt_sigtimedwait,
    SYS_semop,
    SYS_semtimedop,
    SYS_io_getevents,
    SYS_io_uring_enter,
    // On sockets that have a timeout.
    SYS_accept,
    SYS_accept4,
    SYS_connect,
    SYS_read,
    SYS_readv,
    SYS_preadv2,
    SYS_recvfrom,
    SYS_recvmsg,
    SYS_recvmmsg,
    SYS_write,
    SYS_writev,
    SYS_pwritev2,
    SYS_sendto,
    SYS_sendmsg,
    SYS_sendmmsg,
    SYS_sendfile,
    SYS_splice,
};

bool result_is_interruption(long result)
{
    return result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);
}

bool restart_is_pending(const struct user_regs_struct *regs)
{
    long result = (long)regs->rax;
    return (long)regs->orig_rax >= 0 && result != -EINTR && result_is_interruption(result);
}

void restart_now(struct user_regs_struct *regs)
{
    regs->rax = (long)regs->rax == -ERESTART_RESTARTBLOCK ? SYS_restart_syscall : regs->orig_rax;
    regs->rip -= SYSCALL_INSTRUCTION_SIZE;
    regs->orig_rax = UINT64_MAX;
}

static bool is_restartable(uint64_t number)
{
    array_foreach (call, restartable_calls) {
        if (*call == number)
            return true;
    }
    return false;
}

bool thread_is_confined(pid_t tid)
{
    uint64_t mode = 0, filters = UINT64_MAX, own_filters = 0;
    procfs_status_field(tid, 0, "Seccomp", 10, &mode);
    return mode && (!procfs_status_field(tid, 0, "Seccomp_filters", 10, &filters) ||
                    !procfs_status_field(getpid(), 0, "Seccomp_filters", 10, &own_filters) ||
                    filters != own_filters);
}

static bool must_be_made_again(pid_t tid, const struct user_regs_struct *regs)
{
    // The kernel would go on with restart_syscall, for which a filter may kill the program.
    if ((long)regs->rax == -ERESTART_RESTARTBLOCK)
        return thread_is_confined(tid);
    return (long)regs->rax == -EINTR && is_restartable(regs->orig_rax);
}

void restart_broken_call(pid_t tid, const struct user_regs_struct *regs)
{
    if (!regs_are_leaving_call(regs) || !must_be_made_again(tid, regs))
        return;
    struct user_regs_struct mended = *regs;
    mended.rax = (uint64_t)-ERESTARTNOHAND;
    tracee_set_regs(tid, &mended);
}
