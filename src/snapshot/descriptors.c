#include "snapshot/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/statfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

// The program waits while its descriptors are looked at, and it may have very many.
#define MOST_DESCRIPTORS 512

#define MOST_SAVED_BYTES (32 * MIB)

// Of a larger input, only what is yet to be read is saved.
#define SMALL_FILE_BYTES (4 * MIB)

DEFINE_AUTO_PTR(DIR, closedir)

void descriptors_deinit(struct descriptor_vec *descriptors)
{
    vec_foreach (descriptor, descriptors) {
        free(descriptor->path);
        fd_release(&descriptor->contents);
    }
    vec_deinit(descriptors);
}

void descriptor_numbers(pid_t pid, size_t most, struct u32_vec *numbers)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
    AUTO_PTR(closedir) DIR *folder = opendir(path);
    for (const struct dirent *entry;
         folder && numbers->count < most && (entry = readdir(folder));) {
        unsigned number;
        if (text_to_unsigned(entry->d_name, &number))
            vec_push(numbers, number);
    }
}

static char *link_of(pid_t pid, long number)
{
    return xasprintf("/proc/%d/fd/%ld", pid, number);
}

int descriptor_open(pid_t pid, long number, int flags)
{
    AUTO_FREE char *link = link_of(pid, number);
    return open(link, flags | O_CLOEXEC | O_NONBLOCK);
}

// The kernel's own file systems have no blocks. A read there may take what is another's.
static bool is_stored(const char *link, const char *path, const struct stat *status)
{
    struct statfs system;
    return S_ISREG(status->st_mode) && !text_starts_with(path, "/sys/") &&
           !text_starts_with(path, "/proc/") &&
           (status->st_size || (statfs(link, &system) == 0 && system.f_blocks) ||
            text_starts_with(path, "/memfd:"));
}

char *descriptor_harmless_path(pid_t pid, long number, struct stat *status)
{
    static const char *const special[] = {
        "/dev/null",         "/dev/zero",        "/dev/urandom",          "/proc/cpuinfo",
        "/proc/meminfo",     "/proc/stat",       "/proc/[0-9]*/stat*",    "/proc/[0-9]*/maps",
        "/proc/[0-9]*/comm", "/proc/sys/vm/ov*", "/sys/devices/system/*",
    };
    AUTO_FREE char *link = link_of(pid, number);
    char path[PATH_MAX] = "";
    if (stat(link, status) < 0 || readlink(link, path, sizeof path - 1) < 0)
        return NULL;
    bool is_harmless = S_ISDIR(status->st_mode) || is_stored(link, path, status) ||
                       text_matches_any(path, special, ARRAY_SIZE(special));
    return is_harmless ? xstrdup(path) : NULL;
}

static uint64_t info_field(const char *info, const char *name, int base)
{
    const char *found = strstr(info, name);
    return found ? strtoull(found + strlen(name), NULL, base) : 0;
}

static struct frozen_descriptor describe(pid_t pid, unsigned number)
{
    AUTO_FREE char *info_path = xasprintf("/proc/%d/fdinfo/%u", pid, number);
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    bool is_known = succeeded(file_read(info_path, MIB, &text));
    const char *info = strbuf_text(&text);
    struct frozen_descriptor descriptor = { (int)number, (int)info_field(info, "flags:", 8),
                                            .offset = info_field(info, "pos:", 10),
                                            .contents = -1 };
    // To open a file is to break any lease on it, which sends its holder a signal.
    if (is_known && (descriptor.flags & O_ACCMODE) != O_WRONLY && !strstr(info, "LEASE"))
        descriptor.path = descriptor_harmless_path(pid, number, &descriptor.status);
    return descriptor;
}

void descriptors_list(pid_t pid, struct descriptor_vec *descriptors)
{
    AUTO_VEC struct u32_vec numbers = { 0 };
    descriptor_numbers(pid, MOST_DESCRIPTORS, &numbers);
    vec_foreach (number, &numbers)
        vec_push(descriptors, describe(pid, *number));
}

uint64_t descriptor_copy(int from, int to, struct address_range range, uint64_t deadline)
{
    off_t at = lseek(to, (off_t)range.start, SEEK_SET);
    if (at < 0)
        return range.start;
    while ((uint64_t)at < range.end && clock_now() < deadline &&
           sendfile(to, from, &at, MIN(range.end - (uint64_t)at, MIB)) > 0)
        continue;
    return (uint64_t)at;
}

bool file_is_unchanged(const struct stat *then, const struct stat *now)
{
    return now->st_dev == then->st_dev && now->st_ino == then->st_ino &&
           now->st_size == then->st_size && now->st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now->st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

// The program may be running, and have given the number to a pipe or a device since.
static int open_if_unchanged(pid_t pid, const struct frozen_descriptor *descriptor)
{
    AUTO_FD int handle = descriptor_open(pid, descriptor->number, O_PATH);
    struct stat status;
    if (fstat(handle, &status) < 0 || !file_is_unchanged(&descriptor->status, &status))
        return -1;
    return descriptor_open(getpid(), handle, O_RDONLY);
}

static void save(pid_t pid, struct frozen_descriptor *descriptor, uint64_t room, uint64_t deadline)
{
    AUTO_FD int file = open_if_unchanged(pid, descriptor);
    if (file < 0)
        return;
    uint64_t size = (uint64_t)descriptor->status.st_size;
    bool is_stream = (descriptor->flags & O_ACCMODE) == O_RDONLY && size > SMALL_FILE_BYTES;
    uint64_t start = is_stream ? MIN(descriptor->offset, size) : 0;
    descriptor->contents = memfd_create("payoff-file", MFD_CLOEXEC);
    descriptor->saved = (struct address_range){ start, MIN(size, start + room) };
    descriptor->saved.end =
        descriptor_copy(file, descriptor->contents, descriptor->saved, deadline);
}

void descriptors_save(pid_t pid, int access_mode, uint64_t deadline,
                      struct descriptor_vec *descriptors)
{
    uint64_t room = MOST_SAVED_BYTES;
    vec_foreach (descriptor, descriptors) {
        if (!descriptor->path || (descriptor->flags & O_ACCMODE) != access_mode ||
            !S_ISREG(descriptor->status.st_mode) || !descriptor->status.st_blocks ||
            text_starts_with(descriptor->path, "/usr/") || !room || clock_now() >= deadline)
            continue;
        save(pid, descriptor, room, deadline);
        room -= descriptor->saved.end - descriptor->saved.start;
    }
}
