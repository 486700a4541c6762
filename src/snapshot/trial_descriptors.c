// A trial's descriptors. It opens them itself, so that it has the program's rights and not
// payoff's.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "snapshot/trial_internal.h"
#include "target/memory.h"

// A larger file that the trial opens for reading and writing is not copied, and ends it.
#define MOST_COPIED_BYTES (64 * MIB)

// Its own files are in memory, and a variant's wrong results may make it write without end.
#define LARGEST_OWN_FILE (1024 * MIB)

#define READING (O_RDONLY | O_NONBLOCK | O_NOCTTY)

static uint64_t put_text(struct trial *trial, const char *text)
{
    trial_write(trial, trial->snapshot->scratch, text, strlen(text) + 1);
    return trial->snapshot->scratch;
}

// The only devices that are harmless to read are also harmless to write.
static int flags_for(const struct stat *status)
{
    return S_ISCHR(status->st_mode) ? O_RDWR : READING;
}

// These give a descriptor of the trial's, or -1 with errno set.

static long open_path(struct trial *trial, int folder, const char *path, int flags)
{
    return TRIAL_CALL(trial, SYS_openat, (uint64_t)folder, put_text(trial, path), (uint64_t)flags);
}

static long open_null(struct trial *trial)
{
    return open_path(trial, AT_FDCWD, "/dev/null", O_RDWR);
}

// It has `size` bytes, of which `range` come from payoff's descriptor `from`.
static long open_own_file(struct trial *trial, int from, struct address_range range, off_t size)
{
    long number = TRIAL_CALL(trial, SYS_memfd_create, put_text(trial, "file"));
    AUTO_FD int fd = number < 0 ? -1 : descriptor_open(trial_pid(trial), number, O_WRONLY);
    if (fd >= 0 && ftruncate(fd, size) == 0 &&
        descriptor_copy(from, fd, range, UINT64_MAX) == range.end)
        return number;
    TRIAL_CALL(trial, SYS_close, (uint64_t)number);
    errno = ENOSPC;
    return -1;
}

// O_PATH opens nothing, so that it wakes no pipe's writer and no device. Gives an errno value, and
// EXDEV for a file that must be left alone.
static int look_up(struct trial *trial, int folder, const char *path, int flags,
                   struct stat *status)
{
    long handle = open_path(trial, folder, path, O_PATH | (flags & (O_NOFOLLOW | O_DIRECTORY)));
    if (handle < 0)
        return errno;
    AUTO_FREE char *found = descriptor_harmless_path(trial_pid(trial), handle, status);
    TRIAL_CALL(trial, SYS_close, (uint64_t)handle);
    return found ? 0 : EXDEV;
}

static long open_copy(struct trial *trial, int folder, const char *path, off_t size)
{
    long number = open_path(trial, folder, path, READING);
    if (number < 0)
        return -1;
    AUTO_FD int from = descriptor_open(trial_pid(trial), number, O_RDONLY);
    TRIAL_CALL(trial, SYS_close, (uint64_t)number);
    return open_own_file(trial, from, (struct address_range){ 0, (uint64_t)size }, size);
}

// Fails with EXDEV if nothing can stand in for the file.
static long open_stand_in(struct trial *trial, int folder, const char *path, int flags)
{
    int mode = flags & O_ACCMODE;
    if (mode == O_WRONLY)
        return open_null(trial);
    struct stat status = { 0 };
    bool is_new = (flags & O_TMPFILE) == O_TMPFILE || flags & (O_TRUNC | O_EXCL);
    int errnum = is_new ? 0 : look_up(trial, folder, path, flags, &status);
    if (is_new || (errnum == ENOENT && flags & O_CREAT))
        return open_own_file(trial, -1, (struct address_range){ 0 }, 0);
    bool needs_copy = !errnum && mode == O_RDWR && S_ISREG(status.st_mode);
    if (needs_copy && (uint64_t)status.st_size > MOST_COPIED_BYTES)
        errnum = EXDEV;
    errno = errnum;
    if (errnum)
        return -1;
    return needs_copy ? open_copy(trial, folder, path, status.st_size)
                      : open_path(trial, folder, path, flags_for(&status));
}

bool trial_open(struct trial *trial, int folder, uint64_t path, int flags, long *result)
{
    char text[PATH_MAX] = "";
    memory_read(trial_pid(trial), path, text, sizeof text - 1);
    long number = open_stand_in(trial, folder, text, flags);
    *result = number < 0 ? -errno : number;
    return *result != -EXDEV;
}

static long open_unchanged(struct trial *trial, const struct frozen_descriptor *frozen)
{
    struct stat status;
    if (look_up(trial, AT_FDCWD, frozen->path, 0, &status) ||
        (S_ISREG(status.st_mode) && !file_is_unchanged(&frozen->status, &status)))
        return -1;
    return open_path(trial, AT_FDCWD, frozen->path, flags_for(&status));
}

static void note_partial(struct trial *trial, const struct frozen_descriptor *frozen)
{
    struct partial_descriptor *partial =
        vec_push(&trial->partials, (struct partial_descriptor){ .frozen = frozen });
    free(descriptor_harmless_path(trial_pid(trial), frozen->number, &partial->status));
}

// A file that is still as it was has not been written since, so it need not be writable.
static void restore(struct trial *trial, const struct frozen_descriptor *frozen)
{
    long number = frozen->path ? open_unchanged(trial, frozen) : -1;
    bool is_whole = number >= 0 || (frozen->flags & O_ACCMODE) == O_WRONLY;
    if (number < 0 && frozen->path && S_ISREG(frozen->status.st_mode)) {
        number = open_own_file(trial, frozen->contents, frozen->saved, frozen->status.st_size);
        is_whole = number >= 0 &&
                   frozen->saved.end - frozen->saved.start == (uint64_t)frozen->status.st_size;
    }
    if (number < 0)
        number = open_null(trial);
    if (number >= 0 && number != frozen->number) {
        TRIAL_CALL(trial, SYS_dup2, (uint64_t)number, (uint64_t)frozen->number);
        TRIAL_CALL(trial, SYS_close, (uint64_t)number);
    }
    if (frozen->offset)
        TRIAL_CALL(trial, SYS_lseek, (uint64_t)frozen->number, frozen->offset, SEEK_SET);
    if (!is_whole)
        note_partial(trial, frozen);
}

void trial_open_descriptors(struct trial *trial)
{
    const struct snapshot *snapshot = trial->snapshot;
    if (snapshot->folder)
        TRIAL_CALL(trial, SYS_chdir, put_text(trial, snapshot->folder));
    vec_foreach (frozen, &snapshot->descriptors)
        restore(trial, frozen);
    struct rlimit limit = { LARGEST_OWN_FILE, LARGEST_OWN_FILE };
    trial_write(trial, snapshot->scratch, &limit, sizeof limit);
    TRIAL_CALL(trial, SYS_setrlimit, RLIMIT_FSIZE, snapshot->scratch);
}

static const struct frozen_descriptor *find_partial(const struct trial *trial, int fd)
{
    struct stat status = { 0 };
    free(descriptor_harmless_path(trial_pid(trial), fd, &status));
    vec_foreach (partial, &trial->partials) {
        if (partial->frozen->number == fd && partial->status.st_ino == status.st_ino &&
            partial->status.st_dev == status.st_dev)
            return partial->frozen;
    }
    return NULL;
}

bool trial_can_read(struct trial *trial, int fd, int64_t offset, uint64_t size)
{
    const struct frozen_descriptor *frozen = find_partial(trial, fd);
    if (!frozen || !frozen->path || !S_ISREG(frozen->status.st_mode))
        return !frozen;
    uint64_t start =
        (uint64_t)(offset < 0 ? TRIAL_CALL(trial, SYS_lseek, (uint64_t)fd, 0, SEEK_CUR) : offset);
    uint64_t old_size = (uint64_t)frozen->status.st_size;
    if (start >= old_size ||
        (start >= frozen->saved.start && start + MIN(size, old_size - start) <= frozen->saved.end))
        return true;
    trial->missing_file = frozen->path;
    return false;
}
