#include "snapshot/preflight.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "target/confinement.h"
#include "target/gvisor.h"
#include "target/headroom.h"
#include "target/procfs.h"

// One resident set for the snapshot, one for a trial, and one for the program to grow by.
#define SETS_NEEDED 3
#define SPARE_BYTES (64 * MIB)

#define MOST_SHARED_BYTES (4096 * MIB)

// A fork copies page tables, at 16 ms a GiB.
#define FORK_NS_PER_PAGE 61
#define FORK_NS_PER_HUGE_PAGE 2000
#define FORK_NS_PER_REGION 3000

// To read smaps is to keep the process from mapping memory, for half as long as a fork takes.
#define MOST_INSPECTED_BYTES (10240 * MIB)

#define ASK_FOR_IT "--large-snapshots allows that"

static ino_t pid_namespace(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/pid_for_children", pid);
    struct stat status = { 0 };
    stat(path, &status);
    return status.st_ino;
}

static uint64_t estimate_fork(const struct region *region)
{
    uint64_t huge = MIN(region->huge_bytes, region->resident_bytes);
    uint64_t small = region->anonymous_bytes ? region->resident_bytes - huge : 0;
    return FORK_NS_PER_REGION + FORK_NS_PER_HUGE_PAGE * (huge / HUGE_PAGE_BYTES) +
           FORK_NS_PER_PAGE * ((small + region->swapped_bytes) / PAGE_BYTES);
}

static struct error *check_memory(struct preflight *preflight)
{
    uint64_t needed = 0;
    uint64_t shared = 0;
    vec_foreach (region, &preflight->regions) {
        if (region->is_user_faulted)
            return error_new("it handles its own page faults, with userfaultfd");
        if (region->is_hugetlb)
            return error_new("a copy would take from its pool of reserved huge pages");
        preflight->resident_bytes += region->resident_bytes;
        preflight->fork_time += estimate_fork(region);
        uint64_t size = region->can_write_through ? region->range.end - region->range.start : 0;
        shared += size;
        needed += size ?: region->anonymous_bytes + region->swapped_bytes;
    }
    if (shared > MOST_SHARED_BYTES)
        return error_new("it shares over %zu MiB for writing", MOST_SHARED_BYTES / MIB);
    needed = SETS_NEEDED * needed + SPARE_BYTES;
    uint64_t headroom = headroom_of(preflight->pid);
    if (needed > headroom)
        return error_new("that needs %zu MiB of free memory, and there are %zu. Free some, raise "
                         "the limit, or use a smaller input",
                         needed / MIB, headroom / MIB);
    if (headroom_fork_strains_commit(preflight->pid))
        return error_new("vm.overcommit_memory is 2, and too little is left to commit");
    return NULL;
}

static struct error *check_size(pid_t pid)
{
    uint64_t kib = 0;
    procfs_status_field(pid, 0, "RssAnon", 10, &kib);
    if (kib * KIB > MOST_INSPECTED_BYTES)
        return error_new("a fork of its %zu MiB could pause it for over 0.1 s. " ASK_FOR_IT,
                         kib / KIB);
    return NULL;
}

static struct error *check_pause(const struct preflight *preflight)
{
    if (preflight->fork_time <= LONGEST_FORK)
        return NULL;
    return error_new("a fork of its %zu MiB could pause it for over 0.1 s. " ASK_FOR_IT,
                     preflight->resident_bytes / MIB);
}

struct error *preflight_init(struct preflight *preflight, pid_t pid, bool allows_long_pause)
{
    *preflight = (struct preflight){ .pid = pid };
    if (gvisor_is_kernel())
        return error_new("this is a gVisor sandbox, which does not say which pages a program has. "
                         "payoff sim works here");
    if (!allows_long_pause)
        TRY(check_size(pid));
    if (!regions_read(pid, &preflight->regions))
        return error_new("its first thread has ended, or its memory may not be read");
    TRY(confinement_check(pid));
    if (pid_namespace(pid) != pid_namespace(getpid()))
        return error_new("it is in another PID namespace. Run payoff inside its container");
    TRY(check_memory(preflight));
    if (!allows_long_pause)
        TRY(check_pause(preflight));
    TRY(gadgets_find(pid, &preflight->gadgets));
    preflight->time = clock_now();
    return NULL;
}

void preflight_deinit(struct preflight *preflight)
{
    vec_deinit(&preflight->regions);
}
