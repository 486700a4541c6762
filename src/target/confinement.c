#include "target/confinement.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "target/procfs.h"
#include "target/tracee.h"

#define GET_SYSCALL_USER_DISPATCH_CONFIG 0x4211
#define SHADOW_STACK_REGSET 0x204

// UINT64_MAX if it has some, and the kernel does not say how many.
static uint64_t count_filters(pid_t tid)
{
    uint64_t mode = SECCOMP_MODE_DISABLED;
    uint64_t count = UINT64_MAX;
    procfs_status_field(tid, 0, "Seccomp", 10, &mode);
    if (mode == SECCOMP_MODE_FILTER)
        procfs_status_field(tid, 0, "Seccomp_filters", 10, &count);
    return mode == SECCOMP_MODE_DISABLED ? 0 : count;
}

static bool descends_from_payoff(pid_t pid)
{
    for (struct task_stat stat; pid != getpid(); pid = stat.parent_pid) {
        if (!pid || !procfs_stat(pid, 0, &stat))
            return false;
    }
    return true;
}

// A filter that payoff has too, such as a container's, allows the calls that payoff makes.
static bool has_own_filter(pid_t tid)
{
    uint64_t count = count_filters(tid);
    return count && (count == UINT64_MAX || count > count_filters(getpid()) ||
                     (!descends_from_payoff(tid) && count > count_filters(1)));
}

static bool dispatches_calls(pid_t tid)
{
    struct {
        uint64_t mode, selector, offset, size;
    } config = { 0 };
    syscall(SYS_ptrace, GET_SYSCALL_USER_DISPATCH_CONFIG, tid, sizeof config, &config);
    return config.mode;
}

static bool has_shadow_stack(pid_t tid)
{
    uint64_t pointer;
    struct iovec state = { &pointer, sizeof pointer };
    return ptrace(PTRACE_GETREGSET, tid, SHADOW_STACK_REGSET, &state) == 0;
}

struct error *confinement_check(pid_t tid)
{
    if (dispatches_calls(tid))
        return error_new("it intercepts its own system calls");
    if (has_shadow_stack(tid))
        return error_new("it has a shadow stack, and could not recover if payoff were killed");
    if (has_own_filter(tid))
        return error_new("it has a seccomp filter of its own, which might end it for forking");
    return NULL;
}
