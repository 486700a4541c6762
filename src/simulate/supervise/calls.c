// The few system calls that the simulator must know of. They are made natively, between two stops.
// All the others go straight to the kernel.
#include <asm/prctl.h>
#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#undef MAP_TYPE // base/map.h has its own

#include "simulate/supervise/internal.h"
#include "target/memory.h"
#include "target/restart.h"
#include "target/tracee.h"

#define PAGE_BYTES UINT64_C(4096)
#define HUGE_PAGE_BYTES (2 * MIB)

static const uint16_t supervised_calls[] = {
    // They change which code there is.
    SYS_mmap,
    SYS_munmap,
    SYS_mremap,
    SYS_mprotect,
    SYS_pkey_mprotect,
    // The thread, or a new one, goes on elsewhere.
    SYS_rt_sigreturn,
    SYS_clone,
    SYS_clone3,
    SYS_fork,
    SYS_vfork,
    // They could get in the simulator's way.
    SYS_arch_prctl,
    SYS_prctl,
    SYS_ptrace,
    SYS_seccomp,
    SYS_rseq,
    SYS_mlockall,
    SYS_setrlimit,
    SYS_prlimit64,
};

static bool models_tlb(const struct supervisor *supervisor)
{
    return supervisor->options.plan->config.models & MODEL_TLB;
}

void sim_mark_supervised_calls(const struct supervisor *supervisor, struct guest_code *code)
{
    if (supervisor->options.holds_at_calls)
        memset(code->is_call_supervised, true, sizeof code->is_call_supervised);
    array_foreach (number, supervised_calls)
        code->is_call_supervised[*number] = true;
    code->is_call_supervised[SYS_madvise] |= models_tlb(supervisor);
}

// Why a process that makes this call cannot be simulated any further, or NULL.
static const char *obstacle_of(const struct user_regs_struct *regs)
{
    int first = (int)regs->rdi;
    switch (regs->rax) {
    case SYS_arch_prctl:
        return first == ARCH_SET_GS || first == ARCH_GET_GS
                   ? "it uses %gs, which the simulator needs for itself"
                   : NULL;
    case SYS_prctl:
        if (first == PR_SET_DUMPABLE && !regs->rsi)
            return "it forbids reading its memory";
        return first == PR_SET_SECCOMP ? "it restricts its own system calls" : NULL;
    case SYS_seccomp:
        return "it restricts its own system calls";
    case SYS_ptrace:
        return "it uses ptrace itself";
    case SYS_clone:
        return regs->rdi & CLONE_UNTRACED ? "it makes a thread that cannot be traced" : NULL;
    default:
        return NULL;
    }
}

// The simulator's own addresses would count against any such limit, and be beyond it.
static bool limits_own_addresses(const struct sim_thread *thread)
{
    const struct user_regs_struct *regs = &thread->regs;
    pid_t target = (pid_t)regs->rdi;
    uint64_t given = 0;
    if (regs->rax == SYS_setrlimit && (int)regs->rdi == RLIMIT_AS)
        given = regs->rsi;
    else if (regs->rax == SYS_prlimit64 && (int)regs->rsi == RLIMIT_AS &&
             (!target || target == thread->pid))
        given = regs->rdx;
    struct rlimit limit;
    return given && memory_read(thread->tid, given, &limit, sizeof limit) == sizeof limit &&
           limit.rlim_cur != RLIM_INFINITY;
}

static void forget_code(struct supervisor *supervisor, struct sim_space *space, uint64_t start,
                        uint64_t size)
{
    struct translator *translator = &space->translator;
    uint64_t end = start + roundup(size, PAGE_BYTES);
    if (!code_map_overlaps(&translator->map, start, end))
        return;
    translator_forget_mappings(translator);
    AUTO_VEC struct u64_vec keys = { 0 };
    code_cache_list(&translator->cache, start, end, &keys);
    vec_foreach (key, &keys)
        sim_space_discard(supervisor, space, *key);
}

// Done before the call and again after it, as other threads may be translating meanwhile.
static void forget_replaced_code(struct supervisor *supervisor, struct sim_space *space,
                                 const struct user_regs_struct *call)
{
    bool maps_over = call->rax == SYS_mmap && call->r10 & MAP_FIXED;
    if (maps_over || call->rax == SYS_munmap || call->rax == SYS_mremap ||
        call->rax == SYS_mprotect || call->rax == SYS_pkey_mprotect)
        forget_code(supervisor, space, call->rdi, call->rsi);
    if (call->rax == SYS_mremap && call->r10 & MREMAP_FIXED)
        forget_code(supervisor, space, call->r8, call->rdx);
}

static void refuse_call(struct supervisor *supervisor, struct sim_thread *thread, int errnum)
{
    thread->regs.rip += SYSCALL_INSTRUCTION_SIZE;
    thread->regs.rax = -(unsigned long long)errnum;
    sim_proceed(supervisor, thread);
}

// The kernel would not know a translated critical section, and so never restart one. The C library
// registers for every program, as soon as it has set its thread pointer, and can do without.
static bool is_c_librarys_rseq(const struct sim_thread *thread)
{
    return thread->regs_before.rax == SYS_arch_prctl && thread->regs_before.rdi == ARCH_SET_FS;
}

// The call may bind every thread, as a filter or a limit does, and none of them could then be
// simulated for another moment. So it waits until they are all native.
static void give_up_before_call(struct supervisor *supervisor, struct sim_thread *thread,
                                const char *reason)
{
    thread->goes_last = !supervisor->options.holds_at_calls;
    supervisor->some_go_last |= thread->goes_last;
    sim_give_up(supervisor, thread, error_new("%s", reason));
}

void sim_begin_call(struct supervisor *supervisor, struct sim_thread *thread)
{
    const char *obstacle = obstacle_of(&thread->regs);
    if (obstacle) {
        give_up_before_call(supervisor, thread, obstacle);
    } else if (limits_own_addresses(thread)) {
        thread->space->must_be_unmapped = true;
        give_up_before_call(supervisor, thread, "it limits its own address space");
    } else if (thread->regs.rax == SYS_prctl && (int)thread->regs.rdi == BOARD_PRCTL) {
        sim_change_mark(supervisor, thread);
        refuse_call(supervisor, thread, EINVAL);
    } else if (thread->regs.rax == SYS_rseq && !is_c_librarys_rseq(thread)) {
        give_up_before_call(supervisor, thread, "it uses restartable sequences");
    } else if (thread->regs.rax == SYS_rseq) {
        refuse_call(supervisor, thread, ENOSYS);
    } else {
        forget_replaced_code(supervisor, thread->space, &thread->regs);
        sim_run_natively(thread, PHASE_CALLING);
    }
}

void sim_enter_call(struct sim_thread *thread)
{
    // Locking would fill in the whole of the simulator's sparse memory.
    if (thread->regs.orig_rax == SYS_mlockall && thread->regs.rdi & MCL_CURRENT) {
        thread->regs.rdi |= MCL_ONFAULT;
        tracee_set_regs(thread->tid, &thread->regs);
    }
    thread->phase = PHASE_RETURNING;
    sim_continue(thread, 0);
}

static bool may_change_huge_pages(const struct user_regs_struct *call)
{
    if (call->rax == SYS_mremap)
        return call->rdx >= HUGE_PAGE_BYTES;
    return (call->rax == SYS_mmap || call->rax == SYS_madvise) && call->rsi >= HUGE_PAGE_BYTES;
}

void sim_end_call(struct supervisor *supervisor, struct sim_thread *thread)
{
    const struct user_regs_struct *call = &thread->regs_before;
    struct sim_space *space = thread->space;
    forget_replaced_code(supervisor, space, call);
    if (models_tlb(supervisor) && may_change_huge_pages(call)) {
        backlog_catch_up(thread->backlog);
        models_shared_find_huge_pages(supervisor->options.plan,
                                      shared_memory_models(&space->memory), thread->tid);
    }
    if (call->rax == SYS_mlockall)
        thread->regs.rdi = call->rdi;
    // None of these fails with EINTR, and the kernel's own restart would go unsupervised.
    if (restart_is_pending(&thread->regs))
        restart_now(&thread->regs);
    sim_proceed(supervisor, thread);
}
