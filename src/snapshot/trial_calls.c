// What stands in for the system calls that no rule settles.
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "snapshot/trial_internal.h"

#define ARGUMENTS_IN(regs)                                                         \
    {                                                                              \
        (regs)->rdi, (regs)->rsi, (regs)->rdx, (regs)->r10, (regs)->r8, (regs)->r9 \
    }

static bool make_call(struct trial *trial, long call, const uint64_t arguments[6], long *result)
{
    *result = trial_call(trial, call, arguments);
    if (*result == -1)
        *result = -errno;
    return true;
}

// Through a page of a real file, a futex would wake another process's threads.
static bool map_shared_file(struct trial *trial, uint64_t arguments[6], long *result)
{
    if (arguments[3] & MAP_HUGETLB)
        return false;
    struct stat status;
    AUTO_FREE char *path = descriptor_harmless_path(trial_pid(trial), (int)arguments[4], &status);
    if (!path || !text_starts_with(path, "/memfd:"))
        arguments[3] = (arguments[3] & ~(uint64_t)MAP_SHARED) | MAP_PRIVATE;
    return make_call(trial, SYS_mmap, arguments, result);
}

bool trial_serve_call(struct trial *trial, long call, const struct user_regs_struct *regs,
                      long *result)
{
    uint64_t arguments[6] = ARGUMENTS_IN(regs);
    int fd = (int)regs->rdi;
    switch (call) {
    case SYS_read:
    case SYS_pread64:
    case SYS_readv:
        return trial_can_read(trial, fd, call == SYS_pread64 ? (int64_t)regs->r10 : -1,
                              call == SYS_readv ? UINT64_MAX : regs->rdx) &&
               make_call(trial, call, arguments, result);
    case SYS_open:
        return trial_open(trial, AT_FDCWD, regs->rdi, (int)regs->rsi, result);
    case SYS_openat:
        return trial_open(trial, fd, regs->rsi, (int)regs->rdx, result);
    case SYS_creat:
        return trial_open(trial, AT_FDCWD, regs->rdi, O_WRONLY, result);
    case SYS_ftruncate:
        trial_call(trial, call, arguments); // which /dev/null refuses
        *result = 0;
        return true;
    case SYS_mmap:
        return map_shared_file(trial, arguments, result);
    case SYS_prlimit64:
        return !regs->rdx && make_call(trial, call, arguments, result);
    default:
        return false;
    }
}

// A wait that returns for no reason is allowed, so every wake may wake all.
static enum trial_call_fate stand_in_for_futex(struct trial *trial, struct user_regs_struct *regs)
{
    int operation = (int)regs->rsi & FUTEX_CMD_MASK;
    if (operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET) {
        regs->rax = 0;
        return TRIAL_CALL_WAKES;
    }
    uint32_t value;
    if ((operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET) ||
        !trial_read(trial, regs->rdi, &value, sizeof value) || value == (uint32_t)regs->rdx)
        return TRIAL_CALL_BLOCKS;
    regs->rax = (uint64_t)-EAGAIN;
    return TRIAL_CALL_IS_DONE;
}

static enum trial_call_fate stand_in_for_clone(struct trial *trial, size_t parent,
                                               struct user_regs_struct *regs)
{
    size_t child;
    cpu_set_t cpus;
    if (!trial_start_thread(trial, parent, regs, &child))
        return TRIAL_CALL_BLOCKS;
    if (sched_getaffinity(trial->tids.items[parent], sizeof cpus, &cpus) == 0)
        sched_setaffinity(trial->tids.items[child], sizeof cpus, &cpus);
    regs->rax = (unsigned)trial_original_tid(trial, child);
    return TRIAL_CALL_WAKES;
}

enum trial_call_fate trial_stand_in(struct trial *trial, struct user_regs_struct *regs)
{
    long call = (long)regs->rax;
    if (call == SYS_futex)
        return stand_in_for_futex(trial, regs);
    if (call == SYS_nanosleep || call == SYS_clock_nanosleep)
        return TRIAL_CALL_BLOCKS;
    struct call_rule rule = trial_rule_for(trial, call, (uint64_t[6])ARGUMENTS_IN(regs));
    if (rule.treatment == CALL_REAL)
        return TRIAL_CALL_IS_SAFE;
    long result = -rule.errnum;
    if (rule.treatment == CALL_SERVED && !trial_serve_call(trial, call, regs, &result))
        return TRIAL_CALL_BLOCKS;
    regs->rax = (uint64_t)result;
    return TRIAL_CALL_IS_DONE;
}

enum trial_call_fate trial_stand_in_for_thread(struct trial *trial, size_t thread,
                                               struct user_regs_struct *regs)
{
    if (regs->rax == SYS_clone)
        return stand_in_for_clone(trial, thread, regs);
    if (regs->rax != SYS_exit || trial->threads.items[thread].has_exited)
        return trial_stand_in(trial, regs);
    trial_end_thread(trial, thread, regs);
    return TRIAL_CALL_EXITS;
}
