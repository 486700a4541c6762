#include "target/open_files.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "target/tree.h"

static bool names_file(int folder, const char *name, dev_t device, ino_t inode)
{
    struct stat status;
    return fstatat(folder, name, &status, 0) == 0 && status.st_dev == device &&
           status.st_ino == inode;
}

enum open_place open_files_find(pid_t pid, int likely_fd, dev_t device, ino_t inode)
{
    AUTO_FREE char *likely = xasprintf("/proc/%d/fd/%d", pid, likely_fd);
    if (names_file(-1, likely, device, inode))
        return OPEN_SOMEWHERE;
    pid_t tid = tree_live_thread(pid);
    if (!tid)
        return OPEN_NOWHERE;
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/fd", pid, tid);
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT ? OPEN_NOWHERE : OPEN_UNKNOWN;
    const struct dirent *entry;
    while ((entry = readdir(folder)) && !names_file(dirfd(folder), entry->d_name, device, inode))
        continue;
    closedir(folder);
    return entry ? OPEN_SOMEWHERE : OPEN_NOWHERE;
}
