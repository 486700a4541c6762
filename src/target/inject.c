#include "target/inject.h"

#include <errno.h>
#include <signal.h>

#include "base/text.h"
#include "target/memory.h"
#include "target/procfs.h"
#include "target/tracee.h"
#include "target/wait.h"

#define SYSCALL_BYTES "\x0f\x05"
#define HIGHEST_ERRNO 4095

static uint64_t search_mapping(pid_t tid, const struct mapping *mapping)
{
    char page[4096];
    for (uint64_t at = mapping->start; at < mapping->end; at += sizeof page) {
        size_t size = memory_read(tid, at, page, sizeof page);
        const char *found = memmem(page, size, SYSCALL_BYTES, strlen(SYSCALL_BYTES));
        if (found)
            return at + (uint64_t)(found - page);
    }
    return 0;
}

// From the top, where the vDSO and the loader are: both are small, and sure to have one.
static uint64_t find_instruction(pid_t tid)
{
    AUTO(mapping_list_deinit) struct mapping_list list = { 0 };
    procfs_maps(tid, &list);
    for (size_t i = list.count; i--;) {
        const struct mapping *mapping = &list.items[i];
        if (!mapping->is_executable || mapping->is_writable ||
            text_equal(mapping->path, "[vsyscall]"))
            continue;
        uint64_t found = search_mapping(tid, mapping);
        if (found)
            return found;
    }
    return 0;
}

struct error *injector_init(struct injector *injector, pid_t tid)
{
    *injector = (struct injector){ .instruction = find_instruction(tid) };
    if (!injector->instruction)
        return error_new("its memory cannot be read");
    if (!tracee_get_regs(tid, &injector->regs) ||
        !tracee_get_signal_mask(tid, &injector->signal_mask) ||
        !tracee_set_signal_mask(tid, UINT64_MAX))
        return error_errno("cannot take over thread %d", tid);
    injector->tid = tid;
    return NULL;
}

void injector_deinit(struct injector *injector)
{
    if (!injector->tid)
        return;
    tracee_set_regs(injector->tid, &injector->regs);
    tracee_set_signal_mask(injector->tid, injector->signal_mask);
    if (injector->was_told_to_stop)
        kill(injector->tid, SIGSTOP);
}

// An end is only peeked at, and so left for the thread's owner to find.
static bool run_to_call_stop(struct injector *injector)
{
    while (tracee_resume(injector->tid, PTRACE_SYSCALL, 0)) {
        struct wait_event event = wait_next(injector->tid, WAIT_FOREVER);
        if (!wait_is_stop(event) || event.kind == WAIT_EXIT)
            break;
        wait_consume(injector->tid);
        if (event.kind == WAIT_SYSCALL || wait_pending_signal(event) == SIGTRAP)
            return true;
        if (wait_pending_signal(event) == SIGSTOP)
            injector->was_told_to_stop = true;
        else if (event.kind == WAIT_SIGNAL)
            break; // a fault, or a seccomp filter's SIGSYS
    }
    return false;
}

long injector_call(struct injector *injector, long number, const uint64_t arguments[6])
{
    struct user_regs_struct regs = injector->regs;
    regs.rip = injector->instruction;
    regs.orig_rax = UINT64_MAX;
    regs.rax = (uint64_t)number;
    regs.rdi = arguments[0];
    regs.rsi = arguments[1];
    regs.rdx = arguments[2];
    regs.r10 = arguments[3];
    regs.r8 = arguments[4];
    regs.r9 = arguments[5];
    bool has_entered = tracee_set_regs(injector->tid, &regs) && run_to_call_stop(injector);
    if (!has_entered || !run_to_call_stop(injector) || !tracee_get_regs(injector->tid, &regs)) {
        errno = ESRCH;
        return -1;
    }
    long result = (long)regs.rax;
    if (result >= 0 || result < -HIGHEST_ERRNO)
        return result;
    errno = (int)-result;
    return -1;
}
