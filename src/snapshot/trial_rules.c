// Which system calls a trial makes for real and which are faked, and the filter that enforces it.
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "snapshot/trial_internal.h"

// The filter has a rule for each of so many threads, and of so many descriptors.
#define MOST_LISTED_THREADS 64
#define MOST_LISTED_DESCRIPTORS 32

#define SKIPPED_CALL (-1)

// Older headers lack these.
#define CALL_CLONE3 435
#define CALL_FACCESSAT2 439

// A trial shares no memory with the program, so these reach nothing.
static const int private_calls[] = {
    SYS_futex,           SYS_sched_yield,
    SYS_clock_gettime,   SYS_gettimeofday,
    SYS_clock_getres,    SYS_time,
    SYS_times,           SYS_getrusage,
    SYS_nanosleep,       SYS_clock_nanosleep,
    SYS_getcpu,          SYS_getpid,
    SYS_gettid,          SYS_brk,
    SYS_munmap,          SYS_mremap,
    SYS_mprotect,        SYS_madvise,
    SYS_mincore,         SYS_get_mempolicy,
    SYS_restart_syscall, SYS_getrandom,
    SYS_sysinfo,         SYS_uname,
    SYS_rt_sigaction,    SYS_rt_sigprocmask,
    SYS_sigaltstack,     SYS_sched_getaffinity,
    SYS_sched_getparam,  SYS_getpriority,
    SYS_getrlimit,       SYS_sched_getscheduler,
    SYS_getuid,          SYS_geteuid,
    SYS_getgid,          SYS_sched_get_priority_max,
    SYS_getegid,         SYS_getppid,
    SYS_umask,           SYS_sched_get_priority_min,
    SKIPPED_CALL,
};

// Its descriptors lead to nothing that it could change, and the rest only look.
static const int file_calls[] = {
    SYS_read,      SYS_pread64,     SYS_readv,      SYS_write,      SYS_pwrite64, SYS_writev,
    SYS_pwritev,   SYS_lseek,       SYS_close,      SYS_dup,        SYS_dup2,     SYS_dup3,
    SYS_stat,      SYS_lstat,       SYS_fstat,      SYS_newfstatat, SYS_statx,    SYS_statfs,
    SYS_fstatfs,   SYS_getcwd,      SYS_chdir,      SYS_fchdir,     SYS_access,   SYS_readlink,
    SYS_faccessat, CALL_FACCESSAT2, SYS_readlinkat, SYS_getdents64,
};

// A program goes on as well if these do nothing.
static const int faked_calls[] = {
    SYS_fsync,      SYS_fdatasync, SYS_msync,           SYS_sync_file_range,
    SYS_flock,      SYS_fadvise64, SYS_readahead,       SYS_fallocate,
    SYS_unlink,     SYS_unlinkat,  SYS_mkdir,           SYS_mkdirat,
    SYS_rmdir,      SYS_rename,    SYS_renameat,        SYS_renameat2,
    SYS_chmod,      SYS_fchmod,    SYS_fchmodat,        SYS_utimensat,
    SYS_chown,      SYS_fchown,    SYS_fchownat,        SYS_mlock,
    SYS_munlock,    SYS_mbind,     SYS_set_mempolicy,   SYS_sched_setaffinity,
    SYS_membarrier, SYS_rseq,      SYS_set_robust_list, SYS_setpriority,
    SYS_alarm,      SYS_setitimer,
};

#define ARGUMENT_IS(index, wanted) .argument = (index), .mask = UINT32_MAX, .value = (wanted)
#define MAPS_WITH(bits, set) .argument = 3, .mask = (bits) | MAP_HUGETLB, .value = (set)

static const struct call_rule particular_rules[] = {
    { SYS_mmap, CALL_REAL, MAPS_WITH(MAP_ANONYMOUS, MAP_ANONYMOUS) },
    { SYS_mmap, CALL_REAL, MAPS_WITH(MAP_SHARED, 0) },
    { SYS_fcntl, CALL_REAL, ARGUMENT_IS(1, F_GETFD) },
    { SYS_fcntl, CALL_REAL, ARGUMENT_IS(1, F_SETFD) },
    { SYS_fcntl, CALL_REAL, ARGUMENT_IS(1, F_GETFL) },
    { SYS_fcntl, CALL_REAL, ARGUMENT_IS(1, F_DUPFD) },
    { SYS_fcntl, CALL_REAL, ARGUMENT_IS(1, F_DUPFD_CLOEXEC) },
    { SYS_fcntl, CALL_REAL, ARGUMENT_IS(1, F_GETLK) },
    { SYS_fcntl, CALL_FAKED, ARGUMENT_IS(1, F_SETFL) },
    { SYS_fcntl, CALL_FAKED, ARGUMENT_IS(1, F_SETLK) },
    { SYS_fcntl, CALL_FAKED, ARGUMENT_IS(1, F_SETLKW) },
    { SYS_fcntl, CALL_FAKED, ARGUMENT_IS(1, F_OFD_SETLK) },
    { SYS_fcntl, CALL_FAKED, ARGUMENT_IS(1, F_OFD_SETLKW) },
    { SYS_prctl, CALL_FAKED, ARGUMENT_IS(0, PR_SET_NAME) },
    { SYS_ioctl, CALL_FAKED, .errnum = ENOTTY },
    // Its flags are in memory, where another thread could change them. The caller tries clone().
    { CALL_CLONE3, CALL_FAKED, .errnum = ENOSYS },
};

static void add_rules(struct trial *trial, const int *calls, size_t count,
                      enum call_treatment treatment)
{
    for (size_t i = 0; i < count; i++)
        vec_push(&trial->rules, (struct call_rule){ calls[i], .treatment = treatment });
}

static void watch_reads(struct trial *trial)
{
    static const int reads[] = { SYS_read, SYS_pread64, SYS_readv };
    if (trial->partials.count > MOST_LISTED_DESCRIPTORS) {
        add_rules(trial, reads, ARRAY_SIZE(reads), CALL_SERVED);
        return;
    }
    vec_foreach (partial, &trial->partials) {
        uint32_t fd = (uint32_t)partial->frozen->number;
        array_foreach (call, reads)
            vec_push(&trial->rules, (struct call_rule){ *call, CALL_SERVED, ARGUMENT_IS(0, fd) });
    }
}

static void make_rules(struct trial *trial)
{
    add_rules(trial, private_calls, ARRAY_SIZE(private_calls), CALL_REAL);
    watch_reads(trial);
    add_rules(trial, file_calls, ARRAY_SIZE(file_calls), CALL_REAL);
    add_rules(trial, faked_calls, ARRAY_SIZE(faked_calls), CALL_FAKED);
    array_foreach (rule, particular_rules)
        vec_push(&trial->rules, *rule);
    // The simulator has a thread signal itself.
    for (size_t i = 0; i < MIN(trial->tids.count, MOST_LISTED_THREADS); i++) {
        uint32_t tid = (uint32_t)trial->tids.items[i];
        vec_push(&trial->rules, (struct call_rule){ SYS_tkill, CALL_REAL, ARGUMENT_IS(0, tid) });
    }
}

struct call_rule trial_rule_for(const struct trial *trial, long call, const uint64_t arguments[6])
{
    vec_foreach (rule, &trial->rules) {
        if (rule->call == call && (arguments[rule->argument] & rule->mask) == rule->value)
            return *rule;
    }
    return (struct call_rule){ .treatment = CALL_SERVED };
}

VEC_TYPE(filter, struct sock_filter);

static void add_step(struct filter *filter, uint16_t code, uint32_t operand)
{
    vec_push(filter, (struct sock_filter)BPF_STMT(code, operand));
}

static void load(struct filter *filter, size_t offset)
{
    add_step(filter, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset);
}

static void skip_unless(struct filter *filter, uint32_t value, uint8_t steps)
{
    vec_push(filter, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, value, 0, steps));
}

// It finds the call's number loaded, and leaves it so.
static void compile_rule(struct filter *filter, const struct call_rule *rule)
{
    static const uint32_t actions[] = { [CALL_SERVED] = SECCOMP_RET_TRACE,
                                        [CALL_REAL] = SECCOMP_RET_ALLOW,
                                        [CALL_FAKED] = SECCOMP_RET_ERRNO };
    skip_unless(filter, (uint32_t)rule->call, rule->mask ? 5 : 1);
    if (rule->mask) {
        load(filter, offsetof(struct seccomp_data, args) + rule->argument * sizeof(uint64_t));
        add_step(filter, BPF_ALU | BPF_AND | BPF_K, rule->mask);
        skip_unless(filter, rule->value, 1);
    }
    add_step(filter, BPF_RET, actions[rule->treatment] | (uint32_t)rule->errnum);
    if (rule->mask)
        load(filter, offsetof(struct seccomp_data, nr));
}

static void compile_rules(const struct trial *trial, struct filter *filter)
{
    load(filter, offsetof(struct seccomp_data, arch));
    vec_push(filter, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0));
    add_step(filter, BPF_RET, SECCOMP_RET_TRACE);
    load(filter, offsetof(struct seccomp_data, nr));
    vec_foreach (rule, &trial->rules)
        compile_rule(filter, rule);
    add_step(filter, BPF_RET, SECCOMP_RET_TRACE);
}

struct error *trial_confine(struct trial *trial)
{
    AUTO_VEC struct filter filter = { 0 };
    make_rules(trial);
    compile_rules(trial, &filter);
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
