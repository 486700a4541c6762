#include "snapshot/clone.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "target/tracee.h"
#include "target/wait.h"

#define TRACE_OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP)

struct error *clone_create(struct injector *parent, uint64_t flags, struct injector *child)
{
    pid_t tid = (pid_t)INJECT(parent, SYS_clone, flags | CLONE_PTRACE);
    if (tid < 0)
        return error_errno("cannot fork");
    if (!wait_is_stop(wait_next(tid, WAIT_FOREVER)))
        return error_new("the copy was killed, perhaps for lack of memory");
    wait_consume(tid);
    ptrace(PTRACE_SETOPTIONS, tid, NULL, TRACE_OPTIONS);
    *child = *parent;
    child->tid = tid;
    child->was_told_to_stop = false;
    return NULL;
}

void clone_kill(struct injector *child)
{
    if (!child->tid)
        return;
    kill(child->tid, SIGKILL);
    wait_reap_killed(child->tid);
    child->tid = 0;
}

void clone_reap(struct injector *parent, pid_t pid)
{
    INJECT(parent, SYS_wait4, (uint64_t)pid, 0, __WALL | WNOHANG);
}

bool clone_write(pid_t pid, uint64_t address, const void *bytes, size_t size)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/mem", pid);
    AUTO_FD int memory = open(path, O_WRONLY | O_CLOEXEC);
    return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}
