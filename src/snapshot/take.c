#include "snapshot/take.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "snapshot/clone.h"
#include "snapshot/freeze.h"
#include "snapshot/isolate.h"
#include "target/headroom.h"
#include "target/memory.h"
#include "target/seize.h"
#include "target/tracee.h"

// One resident set for the snapshot, one for a trial, and one for the program to grow by.
#define SETS_NEEDED 3
#define SPARE_BYTES (64 * MIB)

#define HELPER_FLAGS (CLONE_VM | CLONE_FILES | CLONE_FS)

#define ADOPTIVE_ANCESTOR \
    "a process that started it adopts orphans, and would become the copy's parent"

struct taking {
    const struct take_client *client;
    struct region_list regions;
    struct freeze freeze;
    struct snapshot *snapshot;
    struct injector helper;
};

static void taking_deinit(struct taking *taking)
{
    clone_kill(&taking->helper);
    vec_deinit(&taking->regions);
    freeze_deinit(&taking->freeze);
    if (taking->snapshot)
        snapshot_destroy(taking->snapshot);
}

static uint64_t count_filters(pid_t pid, pid_t tid)
{
    uint64_t count = 0;
    if (!procfs_status_field(pid, tid, "Seccomp_filters", 10, &count))
        procfs_status_field(pid, tid, "Seccomp", 10, &count);
    return count;
}

static ino_t pid_namespace(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/pid_for_children", pid);
    struct stat status = { 0 };
    stat(path, &status);
    return status.st_ino;
}

static struct error *check_thread(pid_t pid, pid_t tid)
{
    uint64_t mode = 0;
    procfs_status_field(pid, tid, "Seccomp", 10, &mode);
    if (mode == 1 || count_filters(pid, tid) > count_filters(getpid(), 0))
        return error_new("it has a seccomp filter of its own, which might end it for forking");
    if (pid_namespace(tid) != pid_namespace(getpid()))
        return error_new("it is in another PID namespace. Run payoff inside its container");
    return NULL;
}

static struct error *survey_memory(struct taking *taking)
{
    struct snapshot *snapshot = taking->snapshot;
    uint64_t needed = 0;
    vec_foreach (region, &taking->regions) {
        if (region->is_user_faulted)
            return error_new("it handles its own page faults, with userfaultfd");
        if (region->is_hugetlb)
            return error_new("a copy would take from its pool of reserved huge pages");
        snapshot->resident_bytes += region->resident_bytes;
        needed += region->can_write_through ? region->resident_bytes : region->anonymous_bytes;
        if (region->huge_bytes)
            vec_push(&snapshot->huge_ranges, region->range);
    }
    needed = SETS_NEEDED * needed + SPARE_BYTES;
    uint64_t headroom = headroom_of(snapshot->origin);
    if (needed > headroom)
        return error_new("that needs %zu MiB of free memory, and there are %zu. Free some, raise "
                         "the limit, or use a smaller input",
                         needed / MIB, headroom / MIB);
    if (headroom_fork_strains_commit(snapshot->origin))
        return error_new("vm.overcommit_memory is 2, and too little is left to commit");
    return NULL;
}

static void list_own_pages(struct taking *taking)
{
    AUTO_FD int pagemap = procfs_open(taking->snapshot->origin, 0, "pagemap");
    vec_foreach (region, &taking->regions) {
        if (region->is_writable && !region->can_write_through && !region->is_not_inherited)
            region_list_own_pages(region, pagemap, &taking->snapshot->written);
    }
}

// The copy takes new pages, and then the original's need only be made writable again.
static void part_pages(struct taking *taking)
{
    AUTO_VEC struct range_vec pieces = { 0 };
    pieces_add(&taking->snapshot->written, NULL, &pieces);
    vec_foreach (piece, &pieces) {
        if (taking->snapshot->copy.tid)
            pages_unshare(&taking->snapshot->copy, *piece);
        pages_advise(&taking->helper, *piece, MADV_POPULATE_WRITE);
        taking->client->keep_up(taking->client->context);
    }
}

static struct error *make_clone(const struct taking *taking, struct injector *parent,
                                uint64_t flags, struct injector *child)
{
    TRY(clone_create(parent, flags, child));
    taking->client->made(taking->client->context, child->tid);
    return NULL;
}

static bool adopts_orphans(struct injector *original)
{
    uint64_t answer_address = original->regs.rsp - RED_ZONE_SIZE - sizeof(uint64_t);
    int answer = 0;
    INJECT(original, SYS_prctl, PR_GET_CHILD_SUBREAPER, answer_address);
    return memory_read(original->tid, answer_address, &answer, sizeof answer) && answer == 1;
}

// Only a process itself can say, so it is asked as it waits.
static bool waits_for_orphans(struct tracer *tracer, pid_t pid)
{
    AUTO(freeze_deinit) struct freeze freeze = { pid, tracer, .is_of_waiters = true };
    if (!succeeded(check_thread(pid, pid)) || freeze_begin(&freeze))
        return false;
    AUTO(freeze_end_injection) struct injector waiter = { 0 };
    return succeeded(injector_init(&waiter, freeze.injectable.items[0])) && adopts_orphans(&waiter);
}

// Lists the processes between `pid` and payoff. False if payoff is no ancestor of it.
static bool list_ancestors(pid_t pid, struct pid_vec *ancestors)
{
    for (struct task_stat stat; procfs_stat(pid, 0, &stat) && stat.parent_pid;
         pid = stat.parent_pid) {
        if (stat.parent_pid == getpid())
            return true;
        vec_push(ancestors, stat.parent_pid);
    }
    vec_deinit(ancestors);
    return false;
}

static bool is_own_child(pid_t pid)
{
    struct task_stat stat;
    return procfs_stat(pid, 0, &stat) && stat.parent_pid == getpid();
}

// The helper must be no child of the program's, so a go-between makes it and leaves it an orphan.
// It goes to payoff if that is an ancestor, and else to the process that adopts all orphans.
static struct error *make_orphan(struct taking *taking, struct injector *go_between)
{
    struct error *error = make_clone(taking, go_between, HELPER_FLAGS, &taking->helper);
    prctl(PR_SET_CHILD_SUBREAPER, true);
    clone_kill(go_between);
    prctl(PR_SET_CHILD_SUBREAPER, false);
    return error;
}

// The program's thread has foreign registers only within these two, which must be brief: it could
// not be put right if payoff were killed then.

static struct error *fork_original(struct taking *taking, pid_t tid, uint64_t flags,
                                   struct injector *child)
{
    AUTO(freeze_end_injection) struct injector original = { 0 };
    TRY(injector_init(&original, tid));
    if (!(flags & CLONE_PARENT) && adopts_orphans(&original))
        return error_new("it adopts orphans, and would become the copy's parent");
    return make_clone(taking, &original, flags, child);
}

static void reap_in_original(pid_t tid, pid_t child)
{
    AUTO(freeze_end_injection) struct injector original = { 0 };
    if (succeeded(injector_init(&original, tid)))
        clone_reap(&original, child);
}

static struct error *make_helper(struct taking *taking, pid_t tid)
{
    if (is_own_child(taking->snapshot->origin))
        return fork_original(taking, tid, HELPER_FLAGS | CLONE_PARENT, &taking->helper);
    AUTO_VEC struct pid_vec ancestors = { 0 };
    bool is_descendant = list_ancestors(taking->snapshot->origin, &ancestors);
    vec_foreach (ancestor, &ancestors) {
        if (waits_for_orphans(taking->freeze.tracer, *ancestor))
            return error_new(ADOPTIVE_ANCESTOR);
    }
    struct injector go_between = { 0 };
    TRY(fork_original(taking, tid, HELPER_FLAGS, &go_between));
    pid_t pid = go_between.tid;
    struct error *error = make_orphan(taking, &go_between);
    reap_in_original(tid, pid);
    if (!error && is_descendant && !is_own_child(taking->helper.tid))
        return error_new(ADOPTIVE_ANCESTOR); // one that could not be asked
    return error;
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

static struct error *copy_frozen(struct taking *taking)
{
    struct snapshot *snapshot = taking->snapshot;
    pid_t tid = taking->freeze.injectable.items[0];
    TRY(check_thread(snapshot->origin, tid));
    if (!regions_read(snapshot->origin, &taking->regions))
        return error_new("its first thread has ended, or its memory may not be read");
    TRY(survey_memory(taking));
    list_own_pages(taking);
    TRY(make_helper(taking, tid));
    TRY(make_clone(taking, &taking->helper, CLONE_PARENT, &snapshot->copy));
    snapshot->pid = snapshot->copy.tid;
    struct error *error = snapshot_isolate(snapshot, &taking->regions);
    if (error)
        clone_kill(&snapshot->copy);
    part_pages(taking);
    return error;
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

struct error *snapshot_take(pid_t pid, struct tracer *tracer, const struct take_client *client,
                            struct snapshot **result)
{
    AUTO(taking_deinit)
    struct taking taking = { .client = client, .freeze = { .pid = pid, .tracer = tracer } };
    *result = NULL;
    int errnum = freeze_begin(&taking.freeze);
    if (errnum)
        return errnum == EBUSY ? NULL : explain_refusal(pid, errnum);
    if (!is_good_moment(&taking))
        return NULL;
    taking.snapshot = new_object(struct snapshot);
    taking.snapshot->origin = pid;
    TRY(copy_frozen(&taking));
    taking.snapshot->threads = taking.freeze.threads;
    taking.freeze.threads = (struct frozen_thread_vec){ 0 };
    *result = take(&taking.snapshot);
    return NULL;
}
