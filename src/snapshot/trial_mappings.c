// The files that the original had mapped, which a trial maps for as long as it lasts.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "snapshot/trial_internal.h"

// Gives the trial's descriptor, or -1.
static long open_unchanged(struct trial *trial, const struct frozen_file *file, const char *path)
{
    AUTO_FREE char *from_outside = xasprintf("/proc/%d/root%s", trial_pid(trial), path);
    uint64_t scratch = trial->snapshot->scratch;
    struct stat status;
    if (stat(from_outside, &status) < 0 || !file_is_unchanged(&file->status, &status) ||
        !trial_write(trial, scratch, path, strlen(path) + 1))
        return -1;
    return TRIAL_CALL(trial, SYS_openat, (uint64_t)AT_FDCWD, scratch, O_RDONLY | O_NONBLOCK);
}

static bool map_part(struct trial *trial, const struct mapping *mapping, long fd, uint64_t start,
                     uint64_t end)
{
    return start == end || TRIAL_CALL(trial, SYS_mmap, start, end - start,
                                      mapping_protection(mapping), MAP_PRIVATE | MAP_FIXED,
                                      (uint64_t)fd, mapping->offset + start - mapping->start) >= 0;
}

static bool map_file(struct trial *trial, const struct frozen_file *file)
{
    const struct mapping *mapping = &file->mapping;
    long fd = open_unchanged(trial, file, mapping->path);
    if (fd < 0 && file->fd >= 0) {
        AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", getpid(), file->fd);
        fd = open_unchanged(trial, file, path);
    }
    if (fd < 0)
        return false;
    bool is_mapped = map_part(trial, mapping, fd, mapping->start, file->dirty.start) &&
                     map_part(trial, mapping, fd, file->dirty.end, mapping->end);
    TRIAL_CALL(trial, SYS_close, (uint64_t)fd);
    return is_mapped;
}

void trial_map_files(struct trial *trial)
{
    vec_foreach (file, &trial->snapshot->files) {
        if (map_file(trial, file))
            continue;
        const struct mapping *mapping = &file->mapping;
        TRIAL_CALL(trial, SYS_mprotect, mapping->start, file->saved.start - mapping->start,
                   PROT_NONE);
        TRIAL_CALL(trial, SYS_mprotect, file->saved.end, mapping->end - file->saved.end, PROT_NONE);
        vec_push(&trial->changed_files, file);
    }
}

const char *trial_changed_file(const struct trial *trial, uint64_t address)
{
    vec_foreach (changed, &trial->changed_files) {
        const struct mapping *mapping = &(*changed)->mapping;
        if (mapping->start <= address && address < mapping->end &&
            !range_holds((*changed)->saved, address))
            return mapping->path;
    }
    return NULL;
}

const char *trial_changed_code(const struct trial *trial)
{
    vec_foreach (changed, &trial->changed_files) {
        if ((*changed)->mapping.is_executable)
            return (*changed)->mapping.path;
    }
    return NULL;
}
