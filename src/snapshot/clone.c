#include "snapshot/clone.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "target/tracee.h"
#include "target/wait.h"

#define TRACE_OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP)

struct error *clone_adopt(pid_t tid, const struct injector *parent, struct injector *child)
{
    if (!wait_is_stop(wait_next(tid, WAIT_FOREVER))) {
        wait_reap(tid);
        return error_new("the copy was killed, perhaps for lack of memory");
    }
    wait_consume(tid);
    ptrace(PTRACE_SETOPTIONS, tid, NULL, TRACE_OPTIONS);
    *child = (struct injector){ .tid = tid, .instruction = parent->instruction };
    child->regs = parent->regs;
    return NULL;
}

struct error *clone_create(struct injector *parent, uint64_t flags, struct injector *child)
{
    pid_t tid = (pid_t)INJECT(parent, SYS_clone, flags | CLONE_PTRACE);
    return tid < 0 ? error_errno("cannot fork") : clone_adopt(tid, parent, child);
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
    struct iovec local = { (void *)bytes, size };
    struct iovec remote = { (void *)address, size };
    if (process_vm_writev(pid, &local, 1, &remote, 1, 0) == (ssize_t)size)
        return true;
    AUTO_FREE char *path = xasprintf("/proc/%d/mem", pid);
    AUTO_FD int memory = open(path, O_WRONLY | O_CLOEXEC);
    return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}
