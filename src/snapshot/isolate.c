#include "snapshot/isolate.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"
#include "snapshot/clone.h"
#include "snapshot/empty_process.h"

// The program waits while its descriptors are looked at, and it may have very many.
#define MOST_DESCRIPTORS 512

static uint64_t info_field(const char *info, const char *name, int base)
{
    const char *found = strstr(info, name);
    return found ? strtoull(found + strlen(name), NULL, base) : 0;
}

static void note_descriptor(struct snapshot *snapshot, pid_t pid, unsigned number)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%u", pid, number);
    AUTO_FREE char *info_path = xasprintf("/proc/%d/fdinfo/%u", pid, number);
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    char path[PATH_MAX] = "";
    struct stat status;
    if (readlink(link, path, sizeof path - 1) < 0 || path[0] != '/' || stat(link, &status) < 0 ||
        !S_ISREG(status.st_mode) || !succeeded(file_read(info_path, MIB, &contents)))
        return;
    const char *info = strbuf_text(&contents);
    // Files of no size include those of /proc, where a read may take what is another's.
    if ((info_field(info, "flags:", 8) & O_ACCMODE) != O_WRONLY && status.st_size)
        vec_push(&snapshot->inputs,
                 (struct frozen_input){ (int)number, xstrdup(path), status.st_ino,
                                        info_field(info, "pos:", 10) });
}

static bool next_descriptor(DIR *folder, unsigned *number)
{
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (text_to_unsigned(entry->d_name, number))
            return true;
    }
    return false;
}

DEFINE_AUTO_PTR(DIR, closedir)

// To close a file's descriptor may be to flush it, which sharing the table until then avoids.
uint64_t isolate_clone_flags(void)
{
    return syscall(SYS_close_range, UINT_MAX, UINT_MAX, 0) == 0 ? CLONE_FILES : 0;
}

static DIR *open_descriptors(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
    return opendir(path);
}

struct error *isolate_descriptors(struct injector *clone)
{
    if (isolate_clone_flags()) {
        if (INJECT(clone, SYS_close_range, 0, UINT_MAX, CLOSE_RANGE_UNSHARE) < 0)
            return error_errno("cannot close its descriptors");
        return NULL;
    }
    AUTO_PTR(closedir) DIR *folder = open_descriptors(clone->tid);
    if (!folder)
        return error_errno("cannot list its descriptors");
    for (unsigned number; next_descriptor(folder, &number);)
        INJECT(clone, SYS_close, number);
    return NULL;
}

void isolate_list_inputs(struct snapshot *snapshot, pid_t pid)
{
    AUTO_PTR(closedir) DIR *folder = open_descriptors(pid);
    unsigned number;
    for (int i = 0; folder && i < MOST_DESCRIPTORS && next_descriptor(folder, &number); i++)
        note_descriptor(snapshot, pid, number);
}

static struct error *volunteer_for_oom_killer(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/oom_score_adj", pid);
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || dprintf(fd, "1000") < 0)
        return error_errno("cannot write %s", path);
    return NULL;
}

struct error *isolate_identity(struct injector *fork, uint64_t *spare)
{
    TRY(volunteer_for_oom_killer(fork->tid));
    long address = INJECT(fork, SYS_mmap, 0, SPARE_SIZE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
    if (address == -1 || !clone_write(fork->tid, (uint64_t)address, "/", sizeof "/"))
        return error_errno("cannot write to the copy");
    *spare = (uint64_t)address;
    INJECT(fork, SYS_chdir, *spare);
    INJECT(fork, SYS_setsid, 0);
    return NULL;
}
