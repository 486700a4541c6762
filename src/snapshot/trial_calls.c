// Which system calls a trial may make, and what stands in for the others.
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "snapshot/trial_internal.h"

#define LONGEST_READ (64 * MIB)
#define MOST_SIGNALLED_THREADS 1024

// A trial has no descriptor and shares no memory with the program, so these reach nothing.
static const unsigned real_calls[] = {
    SYS_futex,        SYS_sched_yield, SYS_clock_gettime, SYS_gettimeofday,
    SYS_clock_getres, SYS_time,        SYS_times,         SYS_getrusage,
    SYS_nanosleep,    SYS_getcpu,      SYS_getpid,        SYS_clock_nanosleep,
    SYS_gettid,       SYS_brk,         SYS_munmap,        SYS_sched_getaffinity,
    SYS_mremap,       SYS_mprotect,    SYS_madvise,       SYS_restart_syscall,
    SYS_getrandom,    SYS_sysinfo,     SYS_rt_sigaction,  SYS_rt_sigprocmask,
    SYS_sigaltstack,
};

VEC_TYPE(filter, struct sock_filter);

static void add_step(struct filter *filter, uint16_t code, uint32_t operand)
{
    vec_push(filter, (struct sock_filter)BPF_STMT(code, operand));
}

static void load(struct filter *filter, uint32_t offset)
{
    add_step(filter, BPF_LD | BPF_W | BPF_ABS, offset);
}

static void return_if(struct filter *filter, uint16_t test, uint32_t operand, bool holds,
                      uint32_t action)
{
    vec_push(filter, (struct sock_filter)BPF_JUMP(BPF_JMP | test, operand, !holds, holds));
    add_step(filter, BPF_RET, action);
}

// The simulator has a thread signal itself.
static void allow_own_signals(struct filter *filter, const struct pid_vec *tids)
{
    size_t count = MIN(tids->count, MOST_SIGNALLED_THREADS);
    vec_push(filter, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_tkill, 1, 0));
    add_step(filter, BPF_JMP | BPF_JA, (uint32_t)(2 * count + 2));
    load(filter, offsetof(struct seccomp_data, args[0]));
    for (size_t i = 0; i < count; i++)
        return_if(filter, BPF_JEQ, (uint32_t)tids->items[i], true, SECCOMP_RET_ALLOW);
    add_step(filter, BPF_RET, SECCOMP_RET_TRACE);
}

static void build_filter(struct filter *filter, const struct pid_vec *tids)
{
    load(filter, offsetof(struct seccomp_data, arch));
    return_if(filter, BPF_JEQ, AUDIT_ARCH_X86_64, false, SECCOMP_RET_TRACE);
    load(filter, offsetof(struct seccomp_data, nr));
    array_foreach (call, real_calls)
        return_if(filter, BPF_JEQ, *call, true, SECCOMP_RET_ALLOW);
    allow_own_signals(filter, tids);
    return_if(filter, BPF_JEQ, SYS_mmap, false, SECCOMP_RET_TRACE);
    load(filter, offsetof(struct seccomp_data, args[3]));
    return_if(filter, BPF_JSET, MAP_HUGETLB, true, SECCOMP_RET_TRACE);
    return_if(filter, BPF_JSET, MAP_ANONYMOUS, true, SECCOMP_RET_ALLOW);
    add_step(filter, BPF_RET, SECCOMP_RET_TRACE);
}

struct error *trial_confine(struct trial *trial)
{
    AUTO_VEC struct filter filter = { 0 };
    build_filter(&filter, &trial->tids);
    uint64_t scratch = trial->snapshot->scratch;
    uint64_t steps = scratch + sizeof(struct sock_fprog);
    struct sock_fprog program = { (unsigned short)filter.count, (struct sock_filter *)steps };
    // Without SPEC_ALLOW, some kernels would slow the trial by a guard against speculation.
    uint64_t flags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    if (!trial_write(trial, scratch, &program, sizeof program) ||
        !trial_write(trial, steps, filter.items, filter.count * sizeof *filter.items) ||
        TRIAL_CALL(trial, SYS_prctl, PR_SET_NO_NEW_PRIVS, 1) != 0 ||
        TRIAL_CALL(trial, SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, scratch) != 0)
        return error_errno("cannot confine a copy with seccomp");

    return NULL;
}

static struct trial_input *find_input(struct trial *trial, uint64_t number)
{
    vec_foreach (input, &trial->inputs) {
        if (input->frozen->number == (int)number)
            return input;
    }
    return NULL;
}

// Gives -1 if the file is no longer at its path.
static int open_input(const struct trial_input *input, struct stat *status)
{
    if (!input || stat(input->frozen->path, status) < 0 || !S_ISREG(status->st_mode) ||
        status->st_ino != input->frozen->inode)
        return -1;
    return open(input->frozen->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool serve_read(struct trial *trial, const struct user_regs_struct *regs, long *result)
{
    struct trial_input *input = find_input(trial, regs->rdi);
    struct stat status;
    AUTO_FD int fd = open_input(input, &status);
    if (fd < 0)
        return false;
    bool moves_on = regs->orig_rax == SYS_read;
    size_t size = MIN(regs->rdx, LONGEST_READ);
    AUTO_FREE void *buffer = xmalloc(size);
    *result = pread(fd, buffer, size, (off_t)(moves_on ? input->offset : regs->r10));
    if (*result < 0 || !trial_write(trial, regs->rsi, buffer, (size_t)*result))
        return false;
    if (moves_on)
        input->offset += (uint64_t)*result;
    return true;
}

static bool serve_seek(struct trial *trial, const struct user_regs_struct *regs, long *result)
{
    struct trial_input *input = find_input(trial, regs->rdi);
    struct stat status;
    AUTO_FD int fd = open_input(input, &status);
    if (fd < 0 || lseek(fd, (off_t)input->offset, SEEK_SET) < 0)
        return false;
    *result = lseek(fd, (off_t)regs->rsi, (int)regs->rdx);
    input->offset = (uint64_t)*result;
    return *result >= 0;
}

static bool fake_gathered_write(struct trial *trial, const struct user_regs_struct *regs,
                                long *result)
{
    struct iovec parts[UIO_MAXIOV];
    if (regs->rdx > UIO_MAXIOV || !trial_read(trial, regs->rsi, parts, regs->rdx * sizeof *parts))
        return false;
    for (size_t i = 0; i < regs->rdx; i++)
        *result += (long)parts[i].iov_len;
    return true;
}

bool trial_serve_call(struct trial *trial, const struct user_regs_struct *regs, long *result)
{
    *result = 0;
    switch (regs->orig_rax) {
    case SYS_read:
    case SYS_pread64:
        return serve_read(trial, regs, result);
    case SYS_lseek:
        return serve_seek(trial, regs, result);
    case SYS_write:
    case SYS_pwrite64:
        *result = (long)regs->rdx;
        return true;
    case SYS_writev:
    case SYS_pwritev:
        return fake_gathered_write(trial, regs, result);
    case SYS_fsync:
    case SYS_fdatasync:
        return true;
    case SYS_fstat:
    case SYS_newfstatat:
        // The C library asks before it first prints, and does without an answer.
        *result = -EBADF;
        return regs->rdi == STDOUT_FILENO || regs->rdi == STDERR_FILENO;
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

static bool is_real(const struct user_regs_struct *regs)
{
    array_foreach (call, real_calls) {
        if (*call == regs->rax)
            return true;
    }
    return regs->rax == SYS_mmap && (regs->r10 & (MAP_ANONYMOUS | MAP_HUGETLB)) == MAP_ANONYMOUS;
}

enum trial_call_fate trial_stand_in(struct trial *trial, struct user_regs_struct *regs)
{
    if (regs->rax == SYS_futex)
        return stand_in_for_futex(trial, regs);
    bool is_sleep = regs->rax == SYS_nanosleep || regs->rax == SYS_clock_nanosleep;
    if (is_real(regs))
        return is_sleep ? TRIAL_CALL_BLOCKS : TRIAL_CALL_IS_SAFE;
    struct user_regs_struct call = *regs;
    call.orig_rax = regs->rax;
    long result;
    if (!trial_serve_call(trial, &call, &result))
        return TRIAL_CALL_BLOCKS;
    regs->rax = (uint64_t)result;
    return TRIAL_CALL_IS_DONE;
}
