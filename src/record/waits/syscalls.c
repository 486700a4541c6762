#include "record/waits/syscalls.h"

#include "base/text.h"

static const char *const names[] = {
#include <syscall_names.inc> // which CMakeLists.txt makes from the kernel's header
};

static const char *const locks[] = { "futex*", "flock", "fcntl", "semop", "semtimedop" };

static const char *const transfers[] = {
    "read*",  "write*",   "pread*",    "pwrite*",         "recv*", "send*", "accept*", "connect",
    "*poll*", "*select*", "open*",     "*sync*",          "io_*",  "ioctl", "*splice", "tee",
    "msgrcv", "msgsnd",   "mq_timed*", "copy_file_range",
};

// These sleep uninterruptibly, and for no device.
static const char *const spawns[] = { "vfork", "clone*", "exit*", "membarrier" };
static const char *const mappings[] = { "mmap", "munmap", "mremap", "mprotect", "madvise", "brk" };

const char *syscall_name(uint64_t number)
{
    return number < ARRAY_SIZE(names) ? names[number] : NULL;
}

enum thread_state syscall_wait_state(uint64_t number, char task_state)
{
    const char *name = syscall_name(number) ?: "";
    if (text_matches_any(name, locks, ARRAY_SIZE(locks)) ||
        text_matches_any(name, mappings, ARRAY_SIZE(mappings)))
        return STATE_LOCK;
    if (text_matches_any(name, spawns, ARRAY_SIZE(spawns)))
        return STATE_SLEEP;
    if (task_state == 'D' || text_matches_any(name, transfers, ARRAY_SIZE(transfers)))
        return STATE_IO;
    return STATE_SLEEP;
}
