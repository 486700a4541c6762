#include "snapshot/segments.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "base/map.h"
#include "base/text.h"
#include "snapshot/empty_process.h"

// Files that the original only read are saved too, up to this much: they may be gone by the time
// of the trials.
#define MOST_SAVED_FILE_BYTES (32 * MIB)

MAP_TYPE(inode_set, uint64_t, bool);

static char *path_for_payoff(const struct segment *segment, pid_t fork)
{
    return xasprintf("/proc/%d/root%s", fork, segment->mapping->path);
}

int segment_open(const struct segment *segment, pid_t fork)
{
    AUTO_FREE char *path = path_for_payoff(segment, fork);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_ino == segment->status.st_ino ? take_fd(&fd) : -1;
}

static bool is_shmem(const struct mapping *mapping)
{
    static const char *const patterns[] = { "/memfd:*", "/dev/zero*", "/SYSV*",
                                            "/dev/shm/* (deleted)", "\\[anon_shmem:*" };
    return text_matches_any(mapping->path, patterns, ARRAY_SIZE(patterns));
}

static enum segment_kind classify(struct segment *segment, const struct region *region, pid_t fork)
{
    const struct mapping *mapping = segment->mapping;
    if (!mapping->is_shared && (!mapping->inode || text_equal(mapping->path, "/dev/zero")))
        return region && region->huge_bytes ? SEGMENT_HUGE : SEGMENT_ANONYMOUS;
    if (is_shmem(mapping))
        return mapping->is_shared ? SEGMENT_SHMEM : SEGMENT_UNNAMED;
    AUTO_FREE char *path = path_for_payoff(segment, fork);
    bool is_there = stat(path, &segment->status) == 0 && S_ISREG(segment->status.st_mode) &&
                    segment->status.st_ino == mapping->inode;
    return is_there ? SEGMENT_FILE : SEGMENT_UNNAMED;
}

static void plan_file(struct segment *segment, const struct region *region, struct injector *fork,
                      uint64_t *room)
{
    const struct mapping *mapping = segment->mapping;
    uint64_t size = mapping->end - mapping->start;
    bool is_known = region && region->inode == mapping->inode && region->range.end == mapping->end;
    bool is_of_system =
        text_starts_with(mapping->path, "/usr/") || text_starts_with(mapping->path, "/etc/");
    segment->is_saved = mapping->is_shared && mapping->is_writable;
    if (!segment->is_saved && !is_of_system && size <= *room) {
        segment->is_saved = true;
        *room -= size;
    }
    bool is_clean =
        mapping->is_shared || (is_known && !mapping->is_writable && !region->anonymous_bytes);
    segment->is_unmapped =
        is_clean && !segment->is_code && INJECT(fork, SYS_munmap, mapping->start, size) == 0;
}

// Shared memory goes first, as it is the sooner out of date.
static int compare_segments(const void *left, const void *right)
{
    const struct segment *a = left, *b = right;
    if (a->mapping->is_shared != b->mapping->is_shared)
        return b->mapping->is_shared - a->mapping->is_shared;
    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    return (a->mapping > b->mapping) - (a->mapping < b->mapping);
}

void segments_plan(const struct snapshot *snapshot, struct injector *fork,
                   const struct region_list *regions, struct segment_vec *segments)
{
    AUTO(inode_set_deinit) struct inode_set code = { 0 };
    vec_foreach (mapping, &snapshot->maps) {
        if (mapping->is_executable)
            inode_set_get(&code, mapping->inode, NULL);
    }
    uint64_t room = MOST_SAVED_FILE_BYTES;
    vec_foreach (mapping, &snapshot->maps) {
        if (empty_process_has_mapping(mapping))
            continue;
        struct segment *segment = vec_push(segments, (struct segment){ .mapping = mapping });
        const struct region *region = ranges_find(regions, mapping->start);
        segment->is_code = inode_set_find(&code, mapping->inode);
        segment->kind = classify(segment, region, fork->tid);
        if (segment->kind == SEGMENT_FILE)
            plan_file(segment, region, fork, &room);
    }
    vec_sort(segments, compare_segments);
}
