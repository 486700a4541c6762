#include "snapshot/regions.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/text.h"
#include "target/memory.h"
#include "target/procfs.h"

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)
#define PAGE_IS_EXCLUSIVE (UINT64_C(1) << 56)

// Below this size, a call from outside costs more than the page faults that it saves.
#define SHORT_RUN (8 * PAGE_BYTES)

// A sanitizer's shadow is terabytes with a few pages in it, and the program waits while it is
// searched. So a region is searched only this far, or this many times its pages if that is more.
#define LEAST_REACH (4096 * MIB)
#define MOST_SPARSENESS 64

static void read_size(const char *line, const char *name, uint64_t *bytes)
{
    if (text_starts_with(line, name))
        *bytes = strtoull(line + strlen(name), NULL, 10) * KIB;
}

static void read_detail(const char *line, struct region *region)
{
    read_size(line, "Rss:", &region->resident_bytes);
    read_size(line, "Anonymous:", &region->anonymous_bytes);
    read_size(line, "AnonHugePages:", &region->huge_bytes);
    if (!text_starts_with(line, "VmFlags:"))
        return;
    region->is_writable = strstr(line, " wr");
    region->can_write_through = strstr(line, " sh");
    region->is_not_inherited = strstr(line, " dc") || strstr(line, " wf");
    region->is_user_faulted = strstr(line, " um") || strstr(line, " uw") || strstr(line, " ui");
    region->is_hugetlb = strstr(line, " ht");
}

// "START-END PERMISSIONS OFFSET DEVICE INODE PATH"
static bool read_heading(const char *line, struct region *region)
{
    char *rest;
    region->range.start = strtoull(line, &rest, 16);
    if (*rest != '-')
        return false;
    region->range.end = strtoull(rest + 1, &rest, 16);
    for (int field = 0; field < 3 && rest; field++)
        rest = strchr(rest + 1, ' ');
    region->inode = rest ? strtoull(rest, NULL, 10) : 0;
    return true;
}

bool regions_read(pid_t pid, struct region_list *regions)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/smaps", pid);
    AUTO_FILE FILE *file = fopen(path, "re");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    while (file && getline(&line, &capacity, file) > 0) {
        struct region region = { 0 };
        if (read_heading(line, &region))
            vec_push(regions, region);
        else if (regions->count)
            read_detail(line, vec_last(regions));
    }
    return regions->count;
}

static void end_run(struct address_range run, struct range_vec *runs)
{
    if (run.end - run.start >= SHORT_RUN)
        vec_push(runs, run);
}

static bool is_own_page(uint64_t entry)
{
    return (entry & (PAGE_IS_PRESENT | PAGE_IS_OF_FILE | PAGE_IS_EXCLUSIVE)) ==
           (PAGE_IS_PRESENT | PAGE_IS_EXCLUSIVE);
}

void region_list_own_pages(const struct region *region, int pagemap, struct range_vec *runs)
{
    struct address_range run = { 0 };
    uint64_t unfound = region->anonymous_bytes / PAGE_BYTES;
    uint64_t entries[4096];
    uint64_t reach = MAX(LEAST_REACH, MOST_SPARSENESS * region->anonymous_bytes);
    uint64_t end = MIN(region->range.end, region->range.start + reach);
    for (uint64_t at = region->range.start; at < end && unfound;) {
        size_t wanted = MIN(sizeof entries, (end - at) / PAGE_BYTES * sizeof at);
        ssize_t size = pread(pagemap, entries, wanted, (off_t)(at / PAGE_BYTES * sizeof at));
        if (size <= 0)
            break;
        for (size_t i = 0; i < (size_t)size / sizeof at; i++, at += PAGE_BYTES) {
            if (!is_own_page(entries[i]))
                continue;
            if (!run.end || at - run.end >= SHORT_RUN) {
                end_run(run, runs);
                run.start = at;
            }
            run.end = at + PAGE_BYTES;
            unfound -= unfound > 0;
        }
    }
    end_run(run, runs);
}

static void cut(uint64_t start, uint64_t end, struct range_vec *pieces)
{
    while (start < end) {
        uint64_t next = MIN(end, start - start % PIECE_BYTES + PIECE_BYTES);
        vec_push(pieces, (struct address_range){ start, next });
        start = next;
    }
}

void pieces_add(const struct range_vec *ranges, const struct range_vec *limits,
                struct range_vec *pieces)
{
    vec_foreach (range, ranges) {
        if (!limits) {
            cut(range->start, range->end, pieces);
            continue;
        }
        vec_foreach (limit, limits) {
            uint64_t start = MAX(range->start, limit->start);
            uint64_t end = MIN(range->end, limit->end);
            if (start < end)
                cut(start - start % PAGE_BYTES, roundup(end, PAGE_BYTES), pieces);
        }
    }
}

bool pages_advise(struct injector *injector, struct address_range range, int advice)
{
    uint64_t size = range.end - range.start;
    return INJECT(injector, SYS_madvise, range.start, size, (uint64_t)advice) == 0 ||
           errno != EINVAL;
}

void pages_unshare(struct injector *copy, struct address_range range)
{
    if (pages_advise(copy, range, MADV_POPULATE_WRITE))
        return;
    // Before Linux 5.14.
    for (uint64_t at = range.start; at < range.end; at += PAGE_BYTES) {
        char byte;
        if (memory_read(copy->tid, at, &byte, 1))
            process_vm_writev(copy->tid, &(struct iovec){ &byte, 1 }, 1,
                              &(struct iovec){ (void *)at, 1 }, 1, 0);
    }
}
