#include "catalog/maps/jit_site.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/file.h"
#include "target/procfs.h"

// A process's start and a file's time both come from coarse clocks.
#define CLOCK_SLACK (50 * NS_PER_MS)

#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW)

static struct timespec birth_of(const struct task_stat *stat)
{
    uint64_t now = clock_read(CLOCK_REALTIME);
    return ns_to_timespec(now - MIN(procfs_age(stat) + CLOCK_SLACK, now));
}

bool jit_is_dump(const char *path)
{
    return fnmatch("jit-*.dump", path_base(path), 0) == 0;
}

void jit_site_add_dump(struct jit_site *site, const struct code_mapping *mapping)
{
    AUTO_FREE char *in_its_root = xasprintf("/proc/%d/root%s", site->pid, mapping->path);
    const char *routes[] = { in_its_root, mapping->path };
    array_foreach (route, routes) {
        if (site->dump_fd >= 0)
            return;
        AUTO_FD int fd = open(*route, READ_FLAGS);
        struct stat status;
        if (fd >= 0 && fstat(fd, &status) == 0 &&
            (uint32_t)status.st_ino == (uint32_t)mapping->inode)
            site->dump_fd = take_fd(&fd);
    }
}

// It may have been mapped before anything was watching.
static void find_dump(struct jit_site *site)
{
    AUTO(mapping_list_deinit) struct mapping_list list = { 0 };
    procfs_maps(site->pid, &list);
    vec_foreach (live, &list) {
        if (jit_is_dump(live->path))
            jit_site_add_dump(site,
                              &(struct code_mapping){ .inode = live->inode, .path = live->path });
    }
}

struct jit_site *jit_site_create(pid_t pid)
{
    struct jit_site *site = new_object(struct jit_site);
    site->origin = (struct code_origin){ .kind = CODE_ANONYMOUS, .site = site };
    site->pid = pid;
    site->tmp_fd = site->dump_fd = -1;
    struct task_stat stat;
    struct task_identity identity;
    if (!procfs_stat(pid, 0, &stat) || !procfs_identity(pid, &identity))
        return site;
    site->inner_pid = identity.inner_pid;
    site->owner = identity.file_owner;
    site->birth = birth_of(&stat);
    AUTO_FREE char *tmp = xasprintf("/proc/%d/root/tmp", pid);
    site->tmp_fd = open(tmp, O_PATH | O_DIRECTORY | O_CLOEXEC);
    find_dump(site);
    return site;
}

void jit_site_close(struct jit_site *site)
{
    AUTO_FD int tmp_fd = atomic_exchange(&site->tmp_fd, -1);
    AUTO_FD int dump_fd = atomic_exchange(&site->dump_fd, -1);
}

void jit_site_destroy(struct jit_site *site)
{
    jit_site_close(site);
    free(site);
}

int jit_site_open_map(const struct jit_site *site)
{
    AUTO_FREE char *name = xasprintf("perf-%d.map", site->inner_pid);
    return site->tmp_fd < 0 ? -1 : openat(site->tmp_fd, name, READ_FLAGS);
}

const char *jit_site_distrusts(const struct jit_site *site, const struct stat *file)
{
    if (!S_ISREG(file->st_mode))
        return "it is not a regular file";
    if (file->st_uid != site->owner && file->st_uid != 0)
        return "it belongs neither to the process's user nor to root";
    if (timespec_to_ns(file->st_mtim) < timespec_to_ns(site->birth))
        return "it is older than the process";
    return NULL;
}
