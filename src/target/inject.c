#include "target/inject.h"

#include <errno.h>
#include <signal.h>

#include "base/text.h"
#include "target/confinement.h"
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

static bool is_live(const struct injector *injector)
{
    return injector->frames.stack;
}

bool injector_init_live(struct injector *injector, pid_t tid, const struct gadgets *gadgets)
{
    *injector = (struct injector){ .instruction = gadgets->syscall_and_return };
    if (!tracee_get_regs(tid, &injector->regs) ||
        !tracee_get_signal_mask(tid, &injector->signal_mask))
        return false;
    // rt_sigreturn restarts nothing, so a call that the stop broke would be made afresh.
    struct user_regs_struct regs = injector->regs;
    regs_rewind_broken_call(&regs);
    if (!sigframes_push(tid, gadgets, &regs, injector->signal_mask, &injector->frames))
        return false;
    injector->tid = tid;
    // The registers go first and come back last: they are what leads to the frames.
    regs.rip = injector->instruction + SYSCALL_INSTRUCTION_SIZE;
    regs.rsp = injector->frames.stack;
    return tracee_set_regs(tid, &regs) && tracee_set_signal_mask(tid, UINT64_MAX);
}

// Back to the stop that it was found in, where the kernel has yet to restart a broken call. It
// gets there before it runs an instruction.
static void stop_as_before(pid_t tid)
{
    if (wait_peek(tid).kind == WAIT_SYSCALL && ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 &&
        tracee_resume(tid, PTRACE_CONT, 0))
        wait_next(tid, WAIT_FOREVER);
}

void injector_deinit(struct injector *injector)
{
    if (!injector->tid)
        return;
    if (is_live(injector))
        stop_as_before(injector->tid);
    tracee_set_signal_mask(injector->tid, injector->signal_mask);
    tracee_set_regs(injector->tid, &injector->regs);
    if (is_live(injector))
        sigframes_pop(injector->tid, &injector->frames);
    if (injector->was_told_to_stop)
        kill(injector->tid, SIGSTOP);
    injector->tid = 0;
}

// An end is only peeked at, and so left for the thread's owner to find.
static bool await_call_stop(struct injector *injector)
{
    for (;;) {
        struct wait_event event = wait_next(injector->tid, WAIT_FOREVER);
        int signal = wait_pending_signal(event);
        if (!wait_is_stop(event) || event.kind == WAIT_EXIT)
            return false;
        if (!is_live(injector))
            wait_consume(injector->tid);
        if (event.kind == WAIT_SYSCALL || signal == SIGTRAP)
            return true;
        if (signal && signal != SIGSTOP)
            return false; // a fault, or a seccomp filter's SIGSYS
        // A live process stops at once, and this thread follows when it is let go.
        injector->was_told_to_stop |= signal && !is_live(injector);
        tracee_resume(injector->tid, PTRACE_SYSCALL, is_live(injector) ? signal : 0);
    }
}

bool injector_begin(struct injector *injector, long number, const uint64_t arguments[6])
{
    struct user_regs_struct regs = injector->regs;
    regs.rip = injector->instruction;
    regs.rsp = injector->frames.stack ?: regs.rsp;
    regs.orig_rax = UINT64_MAX;
    regs.rax = (uint64_t)number;
    regs.rdi = arguments[0];
    regs.rsi = arguments[1];
    regs.rdx = arguments[2];
    regs.r10 = arguments[3];
    regs.r8 = arguments[4];
    regs.r9 = arguments[5];
    // Each time, since another thread can impose its filter on this one.
    if (is_live(injector) && !succeeded(confinement_check(injector->tid))) {
        errno = EPERM;
        return false;
    }
    bool has_begun = tracee_set_regs(injector->tid, &regs) &&
                     tracee_resume(injector->tid, PTRACE_SYSCALL, 0) && await_call_stop(injector) &&
                     tracee_resume(injector->tid, PTRACE_SYSCALL, 0);
    errno = ESRCH;
    return has_begun;
}

long injector_finish(struct injector *injector)
{
    struct user_regs_struct regs;
    if (!await_call_stop(injector) || !tracee_get_regs(injector->tid, &regs)) {
        errno = ESRCH;
        return -1;
    }
    long result = (long)regs.rax;
    if (result >= 0 || result < -HIGHEST_ERRNO)
        return result;
    errno = (int)-result;
    return -1;
}

long injector_call(struct injector *injector, long number, const uint64_t arguments[6])
{
    return injector_begin(injector, number, arguments) ? injector_finish(injector) : -1;
}
