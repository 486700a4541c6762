#include "target/headroom.h"

#include "base/file.h"
#include "base/granules.h"
#include "base/text.h"
#include "target/procfs.h"

#define FILE_LIMIT (64 * KIB)
#define STRICT_OVERCOMMIT 2

struct cgroup_files {
    const char *marker; // in /proc/PID/cgroup, just before the group's path
    const char *root;
    const char *limits[2];
    const char *usage;
    const char *spare; // the line of memory.stat for what is easily reclaimed
};

static const struct cgroup_files versions[] = {
    { "0::",
      "/sys/fs/cgroup",
      { "memory.max", "memory.high" },
      "memory.current",
      "\ninactive_file " },
    { ":memory:",
      "/sys/fs/cgroup/memory",
      { "memory.limit_in_bytes", "memory.limit_in_bytes" },
      "memory.usage_in_bytes",
      "\ntotal_inactive_file " },
};

// The number that follows `label` in a file, or `otherwise`.
static uint64_t read_number(const char *folder, const char *name, const char *label,
                            uint64_t otherwise)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    if (!succeeded(file_read(path, FILE_LIMIT, &text)))
        return otherwise;
    const char *found = strstr(strbuf_text(&text), label);
    if (!found)
        return otherwise;
    char *end;
    uint64_t number = strtoull(found + strlen(label), &end, 10);
    return end == found + strlen(label) ? otherwise : number;
}

static uint64_t room_in_group(const struct cgroup_files *files, const char *folder)
{
    uint64_t limit = UINT64_MAX;
    array_foreach (name, files->limits) {
        uint64_t value = read_number(folder, *name, "", UINT64_MAX);
        limit = MIN(limit, value);
    }
    if (limit > INT64_MAX / 2)
        return UINT64_MAX;
    uint64_t used = read_number(folder, files->usage, "", 0);
    limit += read_number(folder, "memory.stat", files->spare, 0);
    return limit > used ? limit - used : 0;
}

// In a container the groups above its own are hidden, and its own is at the root.
static uint64_t room_in_groups(const struct cgroup_files *files, const char *membership)
{
    const char *path = strstr(membership, files->marker);
    if (!path)
        return UINT64_MAX;
    path += strlen(files->marker);
    AUTO_FREE char *folder = xasprintf("%s%.*s", files->root, (int)strcspn(path, "\n"), path);
    uint64_t least = UINT64_MAX;
    while (strlen(folder) >= strlen(files->root)) {
        uint64_t room = room_in_group(files, folder);
        least = MIN(least, room);
        *strrchr(folder, '/') = '\0';
    }
    return least;
}

uint64_t headroom_of(pid_t pid)
{
    uint64_t unused = (uint64_t)MAX(sysconf(_SC_AVPHYS_PAGES), 0) * PAGE_BYTES;
    uint64_t least = read_number("/proc", "meminfo", "MemAvailable:", unused / KIB) * KIB;
    AUTO_FREE char *path = xasprintf("/proc/%d/cgroup", pid);
    AUTO(strbuf_deinit) struct strbuf membership = { 0 };
    if (!succeeded(file_read(path, FILE_LIMIT, &membership)))
        return least;
    array_foreach (files, versions) {
        uint64_t room = room_in_groups(files, strbuf_text(&membership));
        least = MIN(least, room);
    }
    return least;
}

bool headroom_fork_strains_commit(pid_t pid)
{
    if (read_number("/proc/sys/vm", "overcommit_memory", "", 0) != STRICT_OVERCOMMIT)
        return false;
    uint64_t data = 0;
    procfs_status_field(pid, 0, "VmData", 10, &data);
    return read_number("/proc", "meminfo", "Committed_AS:", 0) + 3 * data >
           read_number("/proc", "meminfo", "CommitLimit:", 0);
}
