#include "snapshot/take.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "snapshot/clone.h"
#include "snapshot/copier.h"
#include "snapshot/empty_process.h"
#include "snapshot/isolate.h"
#include "snapshot/proxy.h"
#include "target/seize.h"
#include "target/tracee.h"
#include "target/wait.h"

// A slice starts no step after this long, and then the original runs for a gap.
#define SLICE (24 * NS_PER_MS)
#define GAP (8 * NS_PER_MS)
#define LONGEST_GAP (4 * GAP)
#define LEAST_PATIENCE (10 * NS_PER_MS)

// For saving files that the original writes, which adds to its first pause; and for those it reads.
#define FILE_TIME (15 * NS_PER_MS)

// With more page faults than this in one gap, the next is left out of the profile.
#define FEW_FAULTS 64

struct taking {
    const struct preflight *preflight;
    const struct take_client *client;
    struct freeze freeze;
    struct snapshot *snapshot;
    struct injector proxy;
    struct injector fork;
    uint64_t spare;
    struct segment_vec segments;
    struct copier copier;
    bool is_faulting;
};

static void taking_deinit(struct taking *taking)
{
    clone_kill(&taking->proxy);
    taking->client->set_state(taking->client->context, TAKE_RUNS);
    clone_kill(&taking->fork);
    freeze_deinit(&taking->freeze);
    vec_deinit(&taking->segments);
    copier_deinit(&taking->copier);
    if (taking->snapshot)
        snapshot_destroy(taking->snapshot);
}

static void set_state(const struct taking *taking, enum take_state state)
{
    taking->client->set_state(taking->client->context, state);
}

static bool is_good_moment(const struct taking *taking)
{
    vec_foreach (thread, &taking->freeze.threads) {
        if (thread->was_running &&
            taking->client->is_wanted(taking->client->context, thread->regs.rip))
            return true;
    }
    return false;
}

static void note_files(struct taking *taking)
{
    struct snapshot *snapshot = taking->snapshot;
    pid_t proxy = taking->proxy.tid;
    AUTO_FREE char *link = xasprintf("/proc/%d/cwd", proxy);
    snapshot->folder = realpath(link, NULL);
    descriptors_list(proxy, &snapshot->descriptors);
    uint64_t spare_time = LONGEST_FORK - MIN(LONGEST_FORK, taking->preflight->fork_time);
    uint64_t deadline = MIN(clock_now() + FILE_TIME, taking->freeze.start_time + spare_time);
    descriptors_save(proxy, O_RDWR, deadline, &snapshot->descriptors);
}

// All that must be done before the original goes on.
static struct error *fork_proxy(struct taking *taking)
{
    struct snapshot *snapshot = taking->snapshot;
    struct injector *fork = &taking->fork;
    note_files(taking);
    TRY(isolate_descriptors(&taking->proxy));
    INJECT(&taking->proxy, SYS_setsid, 0);
    TRY(clone_create(&taking->proxy, CLONE_PARENT, fork));
    taking->client->made(taking->client->context, fork->tid);
    if (!procfs_maps(fork->tid, &snapshot->maps) || !snapshot->maps.count)
        return error_errno("cannot read its mappings");
    TRY(isolate_identity(fork, &taking->spare));
    empty_process_lend_name(snapshot, fork, taking->spare);
    segments_plan(snapshot, fork, &taking->preflight->regions, &taking->segments);
    taking->copier = (struct copier){ snapshot, fork, &taking->proxy, &taking->segments,
                                      .spare = taking->spare };
    return NULL;
}

static struct error *create_copy(struct taking *taking)
{
    struct snapshot *snapshot = taking->snapshot;
    struct error *error = empty_process_create(snapshot, &taking->fork, taking->spare);
    if (snapshot->pid)
        taking->client->made(taking->client->context, snapshot->pid);
    return error;
}

static struct error *copy_until(struct taking *taking, uint64_t deadline)
{
    while (!copier_is_done(&taking->copier) && clock_now() < deadline)
        TRY(taking->snapshot->pid ? copier_step(&taking->copier) : create_copy(taking));
    return NULL;
}

static uint64_t count_faults(pid_t pid)
{
    struct task_stat stat = { 0 };
    procfs_stat(pid, 0, &stat);
    return stat.page_faults;
}

static uint64_t cpu_time_of(pid_t pid)
{
    clockid_t clock;
    struct timespec time = { 0 };
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &time);
    return timespec_to_ns(time);
}

static bool run_same_program(pid_t a, pid_t b)
{
    AUTO_FREE char *a_path = xasprintf("/proc/%d/exe", a);
    AUTO_FREE char *b_path = xasprintf("/proc/%d/exe", b);
    struct stat a_status, b_status;
    return stat(a_path, &a_status) == 0 && stat(b_path, &b_status) == 0 &&
           a_status.st_dev == b_status.st_dev && a_status.st_ino == b_status.st_ino;
}

// Whether some process could wait for the original to end, and then find its executable busy.
static bool is_end_awaited(const struct taking *taking)
{
    struct task_stat stat;
    for (pid_t pid = taking->snapshot->origin; procfs_stat(pid, 0, &stat); pid = stat.parent_pid) {
        if (stat.parent_pid == getpid())
            return false;
        if (!run_same_program(stat.parent_pid, taking->fork.tid))
            break;
    }
    return true;
}

// The proxy would keep the original's mappings, and the fork its executable.
static struct error *outlive_original(struct taking *taking)
{
    clone_kill(&taking->proxy);
    if (!is_end_awaited(taking))
        return NULL;
    clone_kill(&taking->fork);
    return error_new("it ended while it was being copied");
}

static bool is_end_of_process(struct wait_event event)
{
    struct user_regs_struct regs;
    return event.kind == WAIT_EXEC ||
           (event.kind == WAIT_EXIT && tracee_get_regs(event.tid, &regs) &&
            regs.orig_rax != SYS_exit);
}

// One thread runs traced, so that the original cannot end before payoff has let go of its files.
static struct error *watch_for_end(struct taking *taking, uint64_t deadline)
{
    pid_t pid = taking->snapshot->origin;
    AUTO(freeze_deinit) struct freeze one = { pid, FREEZE_ONE, .tracer = taking->client->tracer };
    if (freeze_begin(&one, GAP) || !one.injectable.count)
        return NULL;
    pid_t tid = one.injectable.items[0];
    tracee_resume(tid, PTRACE_CONT, 0);
    struct wait_event event = wait_next(tid, deadline);
    struct user_regs_struct regs;
    if (event.kind == WAIT_RUNNING && ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0)
        tracer_await(one.tracer, tid, deadline + GAP, &regs);
    return is_end_of_process(wait_peek(tid)) ? outlive_original(taking) : NULL;
}

static bool has_ended(const struct taking *taking)
{
    struct task_stat stat;
    pid_t pid = taking->snapshot->origin;
    return !procfs_stat(pid, 0, &stat) || (stat.state == 'Z' && stat.thread_count <= 1) ||
           (stat.state != 'Z' && !run_same_program(pid, taking->fork.tid));
}

static struct error *run_for_gap(struct taking *taking, enum take_state state)
{
    uint64_t deadline = clock_now() + GAP;
    TRY(watch_for_end(taking, deadline));
    set_state(taking, state);
    struct timespec end = ns_to_timespec(deadline);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
    return taking->proxy.tid && has_ended(taking) ? outlive_original(taking) : NULL;
}

// On a busy machine it may not get a CPU at once, and two slices would become one pause.
static struct error *let_run(struct taking *taking)
{
    pid_t pid = taking->snapshot->origin;
    enum take_state state = taking->is_faulting ? TAKE_RUNS_UNSAMPLED : TAKE_RUNS;
    uint64_t faults = count_faults(pid);
    uint64_t enough = cpu_time_of(pid) + GAP / 2;
    set_state(taking, state);
    uint64_t deadline = clock_now() + LONGEST_GAP;
    do
        TRY(run_for_gap(taking, state));
    while (taking->proxy.tid && cpu_time_of(pid) < enough && clock_now() < deadline);
    taking->is_faulting = count_faults(pid) - faults > FEW_FAULTS;
    return NULL;
}

// The original is held only so that it takes no faults, so a thread that is missed does no harm.
static struct error *copy_slice(struct taking *taking)
{
    AUTO(freeze_deinit)
    struct freeze freeze = { taking->snapshot->origin, FREEZE_RUNNING,
                             .tracer = taking->client->tracer };
    uint64_t start = clock_now();
    if (taking->proxy.tid)
        freeze_begin(&freeze, LEAST_PATIENCE);
    set_state(taking, tracer_is_idle(freeze.tracer) ? TAKE_RUNS : TAKE_HELD);
    return copy_until(taking, start + SLICE);
}

static struct error *copy_memory(struct taking *taking)
{
    TRY(copy_until(taking, taking->freeze.start_time + SLICE));
    while (!copier_is_done(&taking->copier)) {
        if (taking->proxy.tid)
            TRY(let_run(taking));
        if (!taking->client->keep_going(taking->client->context))
            return error_new("payoff was interrupted");
        TRY(copy_slice(taking));
    }
    clone_kill(&taking->proxy);
    set_state(taking, TAKE_RUNS);
    return NULL;
}

// The sampler may be holding a thread just now.
static struct error *explain_refusal(pid_t pid, int errnum)
{
    AUTO_VEC struct pid_vec tids = { 0 };
    procfs_threads(pid, &tids);
    vec_foreach (tid, &tids) {
        uint64_t tracer = 0;
        if (procfs_status_field(pid, *tid, "TracerPid", 10, &tracer) && (pid_t)tracer == getpid())
            return NULL;
    }
    return seize_explain(pid, pid, errnum);
}

// Leaves the proxy unready if this is a bad moment.
static struct error *stop_original(struct taking *taking)
{
    const struct preflight *preflight = taking->preflight;
    bool is_clear;
    TRY(proxy_check_ancestors(preflight->pid, taking->client, &is_clear));
    if (!is_clear)
        return NULL;
    uint64_t spare_time = LONGEST_PAUSE - MIN(LONGEST_PAUSE, preflight->fork_time);
    int errnum = freeze_begin(&taking->freeze, MAX(spare_time / 2, LEAST_PATIENCE));
    if (errnum)
        return errnum == EBUSY ? NULL : explain_refusal(preflight->pid, errnum);
    if (!is_good_moment(taking))
        return NULL;
    set_state(taking, TAKE_HELD);
    return proxy_create(&taking->freeze, &preflight->gadgets, taking->client, &taking->proxy);
}

struct error *snapshot_take(const struct preflight *preflight, const struct take_client *client,
                            struct snapshot **result)
{
    AUTO(taking_deinit)
    struct taking taking = { .preflight = preflight,
                             .client = client,
                             .freeze = { preflight->pid, FREEZE_ALL, .tracer = client->tracer },
                             .is_faulting = true };
    *result = NULL;
    TRY(stop_original(&taking));
    if (!taking.proxy.tid)
        return NULL;
    struct snapshot *snapshot = taking.snapshot = new_object(struct snapshot);
    snapshot->origin = preflight->pid;
    snapshot->resident_bytes = preflight->resident_bytes;
    TRY(fork_proxy(&taking));
    TRY(copy_memory(&taking));
    descriptors_save(snapshot->origin, O_RDONLY, clock_now() + FILE_TIME, &snapshot->descriptors);
    snapshot_find_code(snapshot, taking.fork.tid, client->spaces);
    snapshot->threads = taking.freeze.threads;
    taking.freeze.threads = (struct frozen_thread_vec){ 0 };
    *result = take(&taking.snapshot);
    return NULL;
}
