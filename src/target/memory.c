#include "target/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "target/procfs.h"

static ssize_t read_through_procfs(pid_t pid, uint64_t address, void *buffer, size_t size)
{
    AUTO_FD int fd = procfs_open(pid, 0, "mem");
    return fd < 0 ? -1 : pread(fd, buffer, size, (off_t)address);
}

size_t memory_read(pid_t pid, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = { buffer, size };
    struct iovec remote = { (void *)address, size };
    ssize_t count = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    // Some containers' seccomp filters refuse that call, yet leave the file open to us.
    if (count < 0 && errno != EFAULT && errno != ESRCH)
        count = read_through_procfs(pid, address, buffer, size);
    return count < 0 ? 0 : (size_t)count;
}

void stack_window_open(struct stack_window *window, pid_t tid)
{
    window->tid = tid;
    window->size = 0;
}

static bool window_holds(const struct stack_window *window, uint64_t address)
{
    return address >= window->start && window->size >= sizeof(uint64_t) &&
           address - window->start <= window->size - sizeof(uint64_t);
}

bool stack_window_read(void *context, uint64_t address, uint64_t *value)
{
    struct stack_window *window = context;
    if (!window_holds(window, address)) {
        // A frame's saved registers lie just below its return address, and are read in any order.
        window->start = address & ~(uint64_t)(KIB - 1);
        window->size = memory_read(window->tid, window->start, window->bytes, sizeof window->bytes);
        if (!window_holds(window, address))
            return false;
    }
    memcpy(value, window->bytes + (address - window->start), sizeof *value);
    return true;
}
