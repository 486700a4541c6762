#include "record/preload/library_file.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <zlib.h>

#include "base/error.h"
#include "base/text.h"
#include "catalog/maps/preload_library.h"
#include "machine/store.h"

static bool is_guarded(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || (status.st_uid != geteuid() && status.st_uid != 0))
        return false;
    // Debian gives each user a group of their own, and a umask that lets it write.
    bool has_own_group = status.st_gid == getegid() && getegid() == geteuid();
    return (status.st_mode & S_ISVTX) ||
           !(status.st_mode & (S_IWOTH | (has_own_group ? 0 : S_IWGRP)));
}

static bool is_guarded_from_root_down(const char *path)
{
    AUTO_FREE char *part = xstrdup(path);
    for (char *slash; is_guarded(part) && (slash = strrchr(part, '/')); *slash = '\0') {
        if (slash == part)
            return is_guarded("/");
    }
    return false;
}

static bool may_hold_code(const char *path)
{
    struct statvfs mount;
    return statvfs(path, &mount) == 0 && !(mount.f_flag & ST_NOEXEC);
}

char *library_file_keep(void)
{
    struct preload_library library = preload_library_here();
    AUTO_FREE char *name =
        xasprintf(PRELOAD_NAME "-%08lx.so", crc32_z(0, library.bytes, library.size));
    char *path = store_keep_file(name, library.bytes, library.size);
    if (path && !strpbrk(path, " :$") && preload_library_is_at(path) && may_hold_code(path) &&
        is_guarded_from_root_down(path))
        return path;
    free(path);
    return NULL;
}
