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
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)
#define PAGE_IS_EXCLUSIVE (UINT64_C(1) << 56)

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
    read_size(line, "Swap:", &region->swapped_bytes);
    if (!text_starts_with(line, "VmFlags:"))
        return;
    region->is_writable = strstr(line, " wr");
    region->can_write_through = strstr(line, " sh");
    region->wants_huge = strstr(line, " hg");
    region->shuns_huge = strstr(line, " nh");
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

static bool is_own_page(uint64_t entry)
{
    return (entry & (PAGE_IS_PRESENT | PAGE_IS_OF_FILE | PAGE_IS_EXCLUSIVE)) ==
           (PAGE_IS_PRESENT | PAGE_IS_EXCLUSIVE);
}

size_t pagemap_read(int pagemap, struct address_range block, uint64_t *entries)
{
    size_t size = (block.end - block.start) / PAGE_BYTES * sizeof *entries;
    ssize_t count = pread(pagemap, entries, size, (off_t)(block.start / PAGE_BYTES * sizeof size));
    return (size_t)MAX(count, 0) / sizeof *entries;
}

bool page_is_anonymous(uint64_t entry)
{
    return entry & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) && !(entry & PAGE_IS_OF_FILE);
}

void pagemap_list_own(int pagemap, struct address_range block, struct range_vec *runs)
{
    uint64_t entries[BLOCK_PAGES];
    size_t count = pagemap_read(pagemap, block, entries);
    for (size_t i = 0; i < count; i++) {
        if (is_own_page(entries[i]))
            runs_add(runs, block.start + i * PAGE_BYTES, block.start + (i + 1) * PAGE_BYTES);
    }
}

void runs_add(struct range_vec *runs, uint64_t start, uint64_t end)
{
    if (runs->count && vec_last(runs)->end == start)
        vec_last(runs)->end = end;
    else
        vec_push(runs, (struct address_range){ start, end });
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
