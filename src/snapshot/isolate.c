#include "snapshot/isolate.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"
#include "snapshot/clone.h"
#include "target/memory.h"

#define COPY_NAME "payoff-copy"
#define COPY_STEP (256 * KIB)

// Mapped files that the copy only reads are copied too, up to this much: the program waits.
#define MOST_DATA_FILE_BYTES (32 * MIB)

struct isolation {
    struct snapshot *snapshot;
    struct injector *copy;
    const struct region_list *regions;
    struct u32_vec descriptors;
    struct u64_vec locked_inodes;
};

static uint64_t info_field(const char *info, const char *name, int base)
{
    const char *found = strstr(info, name);
    return found ? strtoull(found + strlen(name), NULL, base) : 0;
}

static void note_descriptor(struct isolation *isolation, unsigned number)
{
    struct snapshot *snapshot = isolation->snapshot;
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%u", snapshot->pid, number);
    AUTO_FREE char *info_path = xasprintf("/proc/%d/fdinfo/%u", snapshot->pid, number);
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    char path[PATH_MAX] = "";
    struct stat status;
    if (readlink(link, path, sizeof path - 1) < 0 || path[0] != '/' || stat(link, &status) < 0 ||
        !S_ISREG(status.st_mode) || !succeeded(file_read(info_path, MIB, &contents)))
        return;
    const char *info = strbuf_text(&contents);
    if (strstr(info, "lock:"))
        vec_push(&isolation->locked_inodes, status.st_ino);
    // Files of no size include those of /proc, where a read may take what is another's.
    if ((info_field(info, "flags:", 8) & O_ACCMODE) != O_WRONLY && status.st_size)
        vec_push(&snapshot->inputs,
                 (struct frozen_input){ (int)number, xstrdup(path), status.st_ino,
                                        info_field(info, "pos:", 10) });
}

static struct error *close_descriptors(struct isolation *isolation)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", isolation->snapshot->pid);
    DIR *folder = opendir(path);
    if (!folder)
        return error_errno("cannot list its descriptors");
    for (const struct dirent *entry; (entry = readdir(folder));) {
        unsigned number;
        if (text_to_unsigned(entry->d_name, &number))
            vec_push(&isolation->descriptors, number);
    }
    closedir(folder);
    vec_foreach (number, &isolation->descriptors)
        note_descriptor(isolation, *number);
    if (INJECT(isolation->copy, SYS_close_range, 0, UINT_MAX) == 0)
        return NULL;
    vec_foreach (number, &isolation->descriptors) {
        if (INJECT(isolation->copy, SYS_close, *number) < 0 && errno == ESRCH)
            return error_new("cannot close its descriptors");
    }
    return NULL;
}

// A mapping keeps its file open, and with that any lock from flock().
static bool must_replace(const struct isolation *isolation, const struct mapping *mapping)
{
    vec_foreach (inode, &isolation->locked_inodes) {
        if (*inode == mapping->inode)
            return true;
    }
    const struct region *region = ranges_find(isolation->regions, mapping->start);
    bool is_known = region && region->inode == mapping->inode && region->range.end == mapping->end;
    return mapping->is_shared && (mapping->is_writable || !is_known || region->can_write_through);
}

// One that the program may yet lock, run or watch, and then expect to be closed. That is no
// concern with its code, or the system's own files.
static bool is_data_file(const struct mapping_list *maps, const struct mapping *mapping)
{
    bool is_of_system =
        text_starts_with(mapping->path, "/usr/") || text_starts_with(mapping->path, "/etc/");
    if (mapping->path[0] != '/' || is_of_system)
        return false;
    vec_foreach (other, maps) {
        if (other->inode == mapping->inode && other->is_executable)
            return false;
    }
    return true;
}

static bool is_all_zeros(const char *bytes, size_t size)
{
    return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static bool is_in_memory_alone(const struct mapping *mapping)
{
    static const char *const patterns[] = { "/memfd:*", "/dev/zero*", "/SYSV*", "/dev/shm/*",
                                            "\\[anon_shmem:*" };
    return text_matches_any(mapping->path, patterns, ARRAY_SIZE(patterns));
}

// To read a hole in shared memory would be to fill it, at the program's expense.
static void find_pages(struct snapshot *snapshot, const struct mapping *mapping,
                       struct address_range step, uint8_t *is_present)
{
    size_t count = (step.end - step.start) / PAGE_BYTES;
    memset(is_present, true, count);
    if (is_in_memory_alone(mapping) && INJECT(&snapshot->copy, SYS_mincore, step.start,
                                              step.end - step.start, snapshot->scratch) == 0)
        memory_read(snapshot->pid, snapshot->scratch, is_present, count);
}

static void copy_run(pid_t pid, struct address_range run, uint64_t distance, char *buffer)
{
    for (uint64_t at = run.start; at < run.end; at += COPY_STEP) {
        size_t size = memory_read(pid, at, buffer, MIN(COPY_STEP, run.end - at));
        if (!is_all_zeros(buffer, size))
            clone_write(pid, at + distance, buffer, size);
    }
}

// What cannot be read, such as a device's memory, is left as zeros.
static void copy_contents(struct snapshot *snapshot, const struct mapping *mapping,
                          uint64_t destination)
{
    AUTO_FREE char *buffer = xmalloc(COPY_STEP);
    for (uint64_t at = mapping->start; at < mapping->end; at += PIECE_BYTES) {
        struct address_range step = { at, MIN(at + PIECE_BYTES, mapping->end) };
        uint8_t is_present[PIECE_BYTES / PAGE_BYTES + 1] = { 0 };
        find_pages(snapshot, mapping, step, is_present);
        struct address_range run = { at, at };
        for (size_t i = 0; run.start < step.end; i++) {
            if (!(is_present[i] & 1)) {
                copy_run(snapshot->pid, run, destination - mapping->start, buffer);
                run.start = run.end + PAGE_BYTES;
            }
            run.end += PAGE_BYTES;
        }
    }
}

static struct error *make_private(struct snapshot *snapshot, struct mapping *mapping)
{
    struct injector *copy = &snapshot->copy;
    uint64_t size = mapping->end - mapping->start;
    uint64_t protection = (mapping->is_readable ? PROT_READ : 0) |
                          (mapping->is_writable ? PROT_WRITE : 0) |
                          (mapping->is_executable ? PROT_EXEC : 0);
    long spare = INJECT(copy, SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, UINT64_MAX);
    if (spare == -1)
        return error_errno("cannot replace its shared memory");
    copy_contents(snapshot, mapping, (uint64_t)spare);
    if (INJECT(copy, SYS_mremap, (uint64_t)spare, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
               mapping->start) == -1 ||
        INJECT(copy, SYS_mprotect, mapping->start, size, protection) < 0)
        return error_errno("cannot replace its shared memory");
    mapping->is_shared = false;
    return NULL;
}

static struct error *replace_shared_mappings(struct isolation *isolation)
{
    struct snapshot *snapshot = isolation->snapshot;
    if (!procfs_maps(snapshot->pid, &snapshot->maps) || !snapshot->maps.count)
        return error_errno("cannot read its mappings");
    uint64_t total = 0;
    uint64_t room_for_files = MOST_DATA_FILE_BYTES;
    vec_foreach (mapping, &snapshot->maps) {
        uint64_t size = mapping->end - mapping->start;
        if (must_replace(isolation, mapping))
            total += size;
        else if (size <= room_for_files && is_data_file(&snapshot->maps, mapping))
            room_for_files -= size;
        else
            continue;
        if (total > MOST_SHARED_BYTES)
            return error_new("it has over %zu MiB of shared or locked mappings",
                             MOST_SHARED_BYTES / MIB);
        TRY(make_private(snapshot, mapping));
    }
    return NULL;
}

static struct error *volunteer_for_oom_killer(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/oom_score_adj", pid);
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || dprintf(fd, "1000") < 0)
        return error_errno("cannot write %s", path);
    return NULL;
}

// So that nothing that looks for the program, by name, group or folder, finds the copy.
static struct error *change_identity(struct snapshot *snapshot, struct injector *copy)
{
    long scratch = INJECT(copy, SYS_mmap, 0, SNAPSHOT_SCRATCH_SIZE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
    static const char words[] = "/\0" COPY_NAME;
    if (scratch == -1 || !clone_write(copy->tid, (uint64_t)scratch, words, sizeof words))
        return error_errno("cannot write to the copy");
    snapshot->scratch = (uint64_t)scratch;
    INJECT(copy, SYS_chdir, snapshot->scratch);
    INJECT(copy, SYS_prctl, PR_SET_NAME, snapshot->scratch + sizeof "/");
    INJECT(copy, SYS_setsid, 0);
    return NULL;
}

static void isolation_deinit(struct isolation *isolation)
{
    vec_deinit(&isolation->descriptors);
    vec_deinit(&isolation->locked_inodes);
}

struct error *snapshot_isolate(struct snapshot *snapshot, const struct region_list *regions)
{
    AUTO(isolation_deinit)
    struct isolation isolation = { .snapshot = snapshot,
                                   .copy = &snapshot->copy,
                                   .regions = regions };
    TRY(volunteer_for_oom_killer(snapshot->pid));
    TRY(close_descriptors(&isolation));
    TRY(change_identity(snapshot, &snapshot->copy));
    return replace_shared_mappings(&isolation);
}
