// A trial's threads. One that exits is kept, and serves as the next that the program starts, so a
// program that starts threads for each batch has a few lasting ones here.
#include <linux/futex.h>
#include <sys/syscall.h>

#include "snapshot/clone.h"
#include "snapshot/empty_process.h"
#include "snapshot/trial_internal.h"
#include "target/tracee.h"

#define THREAD_FLAGS (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)
#define OPTIONAL_FLAGS \
    (CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID | CLONE_DETACHED)

#define MOST_THREADS 4096

// No real thread has an id above this, and each sibling trial makes up the same ones.
#define HIGHEST_TID (1 << 22)

// The C library keeps a thread's id this near the start of its control block.
#define CONTROL_BLOCK_WORDS 256

static struct error *restore_thread(struct trial *trial, const struct frozen_thread *frozen,
                                    struct injector *thread)
{
    vec_push(&trial->tids, thread->tid);
    vec_push(&trial->threads,
             (struct trial_thread){ thread->tid, frozen->tid, .is_at_work = frozen->was_running,
                                    .is_stopped = true });
    if (!empty_process_load_xstate(trial->snapshot, thread, frozen) ||
        !tracee_set_regs(thread->tid, &frozen->regs))
        return error_errno("cannot set the registers of a copy");
    return NULL;
}

struct error *trial_build_threads(struct trial *trial)
{
    const struct frozen_thread_vec *frozen = &trial->snapshot->threads;
    TRY(clone_create(&trial->leader, THREAD_FLAGS, &trial->service));
    sched_setaffinity(trial->service.tid, sizeof trial->own_cpus, &trial->own_cpus);
    for (size_t i = 0; i < frozen->count; i++) {
        struct injector thread = trial->leader;
        if (i)
            TRY(clone_create(&trial->service, THREAD_FLAGS, &thread));
        TRY(restore_thread(trial, &frozen->items[i], &thread));
    }
    return NULL;
}

// From the top, as the first CPU tends to take the interrupts.
void trial_pin_threads(struct trial *trial)
{
    int needed = 0;
    vec_foreach (thread, &trial->threads)
        needed += thread->is_at_work;
    trial->spare_cpus = trial->own_cpus;
    int cpu = CPU_SETSIZE - 1;
    vec_foreach (thread, &trial->threads) {
        cpu_set_t cpus = trial->own_cpus;
        if (thread->is_at_work && needed <= CPU_COUNT(&trial->own_cpus)) {
            while (!CPU_ISSET((size_t)cpu, &trial->spare_cpus))
                cpu--;
            CPU_CLR((size_t)cpu, &trial->spare_cpus);
            CPU_ZERO(&cpus);
            CPU_SET((size_t)cpu, &cpus);
        }
        sched_setaffinity(thread->tid, sizeof cpus, &cpus);
    }
}

void trial_unpin(struct trial *trial)
{
    sched_setaffinity(0, sizeof trial->own_cpus, &trial->own_cpus);
    vec_foreach (tid, &trial->tids)
        sched_setaffinity(*tid, sizeof trial->own_cpus, &trial->own_cpus);
}

const struct pid_vec *trial_tids(const struct trial *trial)
{
    return &trial->tids;
}

pid_t trial_original_tid(const struct trial *trial, size_t thread)
{
    return trial->threads.items[thread].original_tid;
}

void trial_hook_threads(struct trial *trial, struct trial_thread_hook hook)
{
    trial->thread_hook = hook;
}

// The position of a thread that has exited, or else of a new one.
static bool find_idle_thread(struct trial *trial, size_t *position)
{
    for (*position = 0; *position < trial->threads.count; ++*position) {
        if (trial->threads.items[*position].has_exited)
            return true;
    }
    struct injector thread;
    if (*position == MOST_THREADS ||
        !succeeded(clone_create(&trial->service, THREAD_FLAGS, &thread)))
        return false;
    // It must never run from where the service thread stood.
    vec_push(&trial->tids, thread.tid);
    vec_push(&trial->threads, (struct trial_thread){ thread.tid, .is_stopped = true,
                                                     .is_parked = true, .has_exited = true });
    return true;
}

// The calling convention leaves a new thread no vector register to count on but the controls.
static bool inherit_controls(pid_t parent, pid_t child)
{
    struct user_fpregs_struct state;
    return ptrace(PTRACE_GETFPREGS, parent, NULL, &state) == 0 &&
           ptrace(PTRACE_SETFPREGS, child, NULL, &state) == 0;
}

bool trial_start_thread(struct trial *trial, size_t parent, const struct user_regs_struct *regs,
                        size_t *child)
{
    uint64_t flags = regs->rdi;
    if ((flags & ~(uint64_t)OPTIONAL_FLAGS) != THREAD_FLAGS || !regs->rsi ||
        !find_idle_thread(trial, child))
        return false;
    struct user_regs_struct own = *regs;
    own.rax = 0;
    own.orig_rax = UINT64_MAX;
    own.rsp = regs->rsi;
    own.fs_base = flags & CLONE_SETTLS ? regs->r8 : regs->fs_base;
    struct trial_thread *thread = &trial->threads.items[*child];
    struct trial_thread_hook hook = trial->thread_hook;
    pid_t id = HIGHEST_TID + (pid_t)++trial->started_threads;
    if ((hook.call && !hook.call(hook.context, *child, &own)) ||
        !tracee_set_regs(thread->tid, &own) ||
        !inherit_controls(trial->tids.items[parent], thread->tid) ||
        (flags & CLONE_PARENT_SETTID && !trial_write(trial, regs->rdx, &id, sizeof id)))
        return false;
    thread->original_tid = id;
    thread->tid_word = flags & CLONE_CHILD_CLEARTID ? regs->r10 : 0;
    thread->is_parked = thread->has_exited = false;
    return true;
}

// The kernel tells only the thread itself which word it would have cleared.
static uint64_t find_tid_word(const struct trial *trial, pid_t id, uint64_t control_block)
{
    pid_t words[CONTROL_BLOCK_WORDS] = { 0 };
    trial_read(trial, control_block, words, sizeof words);
    array_foreach (word, words) {
        if (*word == id)
            return control_block + (uint64_t)(word - words) * sizeof id;
    }
    return 0;
}

void trial_end_thread(struct trial *trial, size_t thread, const struct user_regs_struct *regs)
{
    struct trial_thread *ended = &trial->threads.items[thread];
    ended->has_exited = trial->has_lost_thread = true;
    uint64_t word = ended->tid_word ?: find_tid_word(trial, ended->original_tid, regs->fs_base);
    if (word && trial_write(trial, word, &(pid_t){ 0 }, sizeof(pid_t)))
        TRIAL_CALL(trial, SYS_futex, word, FUTEX_WAKE, 1);
}
