#include "snapshot/copier.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "snapshot/clone.h"
#include "target/memory.h"

// A sanitizer's shadow is terabytes with a few pages in it.
#define LONGEST_SEARCH (UINT64_C(256) * 1024 * MIB)

// For a shorter run of pages, a call from outside costs more than the page faults that it saves.
#define SHORT_RUN (8 * PAGE_BYTES)

void copier_deinit(struct copier *copier)
{
    vec_deinit(&copier->regions);
    free(copier->buffer);
}

static uint64_t size_of(struct address_range range)
{
    return range.end - range.start;
}

static struct address_range range_of(const struct segment *segment)
{
    return (struct address_range){ segment->mapping->start, segment->mapping->end };
}

static const struct region *region_of(const struct copier *copier, const struct segment *segment)
{
    static const struct region unmapped;
    return ranges_find(&copier->regions, segment->mapping->start) ?: &unmapped;
}

// Returns how many pages there are.
static size_t find_anonymous(pid_t pid, struct address_range block, struct range_vec *runs)
{
    AUTO_FD int pagemap = procfs_open(pid, 0, "pagemap");
    uint64_t entries[BLOCK_PAGES];
    size_t count = pagemap_read(pagemap, block, entries);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (page_is_anonymous(entries[i])) {
            runs_add(runs, block.start + i * PAGE_BYTES, block.start + (i + 1) * PAGE_BYTES);
            found++;
        }
    }
    return found;
}

// From the first page of a file's mapping that was written, to the last.
static struct address_range find_dirty(const struct copier *copier, struct address_range left)
{
    AUTO_VEC struct range_vec runs = { 0 };
    for (size_t found = 0; found < copier->unfound && size_of(left);) {
        found += find_anonymous(copier->fork->tid, first_block(left), &runs);
        left.start = first_block(left).end;
    }
    if (!runs.count)
        return (struct address_range){ left.end, left.end };
    return (struct address_range){ runs.items[0].start, vec_last(&runs)->end };
}

static void find_in_core(struct copier *copier, struct address_range block, struct range_vec *runs)
{
    uint8_t is_present[BLOCK_PAGES];
    memset(is_present, true, sizeof is_present);
    if (INJECT(copier->fork, SYS_mincore, block.start, size_of(block), copier->spare) == 0)
        memory_read(copier->fork->tid, copier->spare, is_present, sizeof is_present);
    for (size_t i = 0; i < size_of(block) / PAGE_BYTES; i++) {
        if (is_present[i] & 1)
            runs_add(runs, block.start + i * PAGE_BYTES, block.start + (i + 1) * PAGE_BYTES);
    }
}

// What cannot be read, such as a device's memory or what is past a file's end, is left as zeros.
// process_vm_readv() would pin the fork's pages, and so have the kernel copy each of them first.
static struct error *read_run(struct copier *copier, const struct segment *segment,
                              struct address_range run, size_t *size)
{
    const struct mapping *mapping = segment->mapping;
    pid_t fork = copier->fork->tid;
    AUTO_FD int fd =
        segment->is_unmapped ? segment_open(segment, fork) : procfs_open(fork, 0, "mem");
    uint64_t offset =
        segment->is_unmapped ? mapping->offset + run.start - mapping->start : run.start;
    ssize_t count = pread(fd, copier->buffer, size_of(run), (off_t)offset);
    *size = (size_t)MAX(count, 0);
    if (segment->is_unmapped && count < 0)
        return error_new("cannot read %s, which it had mapped", mapping->path);
    if (segment_is_anonymous(segment) && *size < size_of(run))
        return error_new("cannot read its memory");
    return NULL;
}

// One huge page is several times cheaper to get than its worth of small ones. Unless the original
// had it too, dropping its first part then turns it into small ones.
static bool write_run(struct copier *copier, const struct segment *segment, uint64_t at,
                      size_t size)
{
    struct injector *copy = &copier->snapshot->copy;
    const uint8_t *bytes = copier->buffer;
    if (!size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0))
        return true;
    bool is_huge = size == HUGE_PAGE_BYTES && clone_write(copy->tid, at, bytes, 1) &&
                   INJECT(copy, SYS_madvise, at, size, ADVICE_COLLAPSE) == 0;
    if (is_huge && segment->kind != SEGMENT_HUGE)
        INJECT(copy, SYS_madvise, at, PAGE_BYTES, MADV_DONTNEED);
    return clone_write(copy->tid, at, bytes, size);
}

static void list_own(pid_t pid, struct address_range block, struct range_vec *runs)
{
    AUTO_FD int pagemap = procfs_open(pid, 0, "pagemap");
    pagemap_list_own(pagemap, block, runs);
}

static void hand_back(struct copier *copier, const struct segment *segment,
                      struct address_range block, bool is_full)
{
    struct injector *proxy = copier->proxy;
    AUTO_VEC struct range_vec own = { 0 };
    if (!proxy->tid)
        list_own(copier->fork->tid, block, &own);
    pages_advise(copier->fork, block, MADV_DONTNEED);
    if (proxy->tid)
        list_own(proxy->tid, block, &own);
    if (proxy->tid && segment->kind == SEGMENT_HUGE && is_full && own.count)
        pages_advise(proxy, block, ADVICE_COLLAPSE);
    vec_foreach (run, &own) {
        if (size_of(*run) < SHORT_RUN)
            continue;
        runs_add(&copier->snapshot->written, run->start, run->end);
        if (proxy->tid)
            pages_advise(proxy, *run, MADV_POPULATE_WRITE);
    }
}

static struct error *copy_block(struct copier *copier, const struct segment *segment)
{
    struct address_range block = first_block(copier->left);
    copier->left.start = block.end;
    AUTO_VEC struct range_vec runs = { 0 };
    size_t found = 0;
    if (segment->kind == SEGMENT_SHMEM)
        find_in_core(copier, block, &runs);
    else if (!segment_is_anonymous(segment))
        vec_push(&runs, block);
    else
        found = find_anonymous(copier->fork->tid, block, &runs);
    vec_foreach (run, &runs) {
        size_t size;
        TRY(read_run(copier, segment, *run, &size));
        if (!write_run(copier, segment, run->start, size))
            return error_errno("cannot write to the copy");
    }
    if (runs.count && segment->mapping->is_writable && !segment->mapping->is_shared)
        hand_back(copier, segment, block, found == BLOCK_PAGES);
    copier->searched_in_vain += runs.count ? 0 : size_of(block);
    if (copier->searched_in_vain > LONGEST_SEARCH)
        return error_new("its memory is spread too thinly to be found");
    return NULL;
}

static struct error *begin_segment(struct copier *copier, const struct segment *segment)
{
    const struct mapping *mapping = segment->mapping;
    const struct region *region = region_of(copier, segment);
    struct address_range range = range_of(segment);
    copier->unfound = (region->anonymous_bytes + region->swapped_bytes) / PAGE_BYTES;
    copier->saved = range;
    if (segment->kind == SEGMENT_FILE)
        copier->dirty = find_dirty(copier, range);
    if (segment->kind == SEGMENT_FILE && !segment->is_saved)
        copier->saved = copier->dirty;
    if (segment_is_anonymous(segment) && !copier->unfound)
        copier->saved.start = range.end;
    copier->left = copier->saved;

    uint64_t protection =
        size_of(copier->left) ? PROT_READ | PROT_WRITE : mapping_protection(mapping);
    uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE |
                     (text_equal(mapping->path, "[stack]") ? MAP_GROWSDOWN : 0);
    if (INJECT(&copier->snapshot->copy, SYS_mmap, range.start, size_of(range), protection, flags,
               UINT64_MAX) < 0)
        return error_errno("cannot map memory in a copy");
    if (size_of(copier->left) && !mapping->is_readable)
        INJECT(copier->fork, SYS_mprotect, range.start, size_of(range), PROT_READ);
    return NULL;
}

static void record_file(struct copier *copier, const struct segment *segment)
{
    int fd = segment->is_code ? segment_open(segment, copier->fork->tid) : -1;
    vec_push(&copier->snapshot->files, (struct frozen_file){ *segment->mapping, copier->saved,
                                                             copier->dirty, segment->status, fd });
}

static void finish_segment(struct copier *copier, const struct segment *segment)
{
    struct snapshot *snapshot = copier->snapshot;
    const struct region *region = region_of(copier, segment);
    struct address_range range = range_of(segment);
    uint64_t protection = mapping_protection(segment->mapping);
    if (size_of(copier->saved) && protection != (PROT_READ | PROT_WRITE))
        INJECT(&snapshot->copy, SYS_mprotect, range.start, size_of(range), protection);
    if (region->wants_huge || region->shuns_huge)
        pages_advise(&snapshot->copy, range, region->wants_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    if (segment->kind == SEGMENT_HUGE)
        vec_push(&snapshot->huge_ranges, range);
    if (segment->kind == SEGMENT_FILE && size_of(copier->dirty) < size_of(range) &&
        (segment->is_code || !segment->is_saved))
        record_file(copier, segment);
    if (!segment_is_anonymous(segment) && !segment->is_code && !segment->is_unmapped)
        INJECT(copier->fork, SYS_munmap, range.start, size_of(range));
}

struct error *copier_step(struct copier *copier)
{
    if (!copier->buffer) {
        copier->buffer = xmalloc(HUGE_PAGE_BYTES);
        bool is_read = regions_read(copier->fork->tid, &copier->regions);
        return is_read ? NULL : error_new("the copy was killed, perhaps for lack of memory");
    }
    const struct segment *segment = &copier->segments->items[copier->finished];
    if (!copier->has_begun) {
        copier->has_begun = true;
        return begin_segment(copier, segment);
    }
    if (size_of(copier->left))
        return copy_block(copier, segment);
    finish_segment(copier, segment);
    copier->has_begun = false;
    copier->finished++;
    return NULL;
}
