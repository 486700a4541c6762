#include "target/survivors.h"

#include <dirent.h>

#include "base/file.h"
#include "base/text.h"
#include "target/inheritance.h"
#include "target/open_files.h"

#define MOST_NAMED 3
#define SEARCHES 2

// An orphan goes to the first process, or to an ancestor that has asked for orphans.
static bool may_adopt(pid_t parent)
{
    struct task_stat stat;
    pid_t pid = getppid();
    while (pid > 1 && pid != parent && procfs_stat(pid, 0, &stat))
        pid = stat.parent_pid;
    return parent == pid || parent == 1 || !tree_live_thread(parent); // or is about to get it
}

// A descendant is in payoff's group or session, or in one whose leader came after the program.
static bool is_ours_or_newer(pid_t id, pid_t ours, const struct task_stat *program)
{
    struct task_stat leader;
    return id == ours || !procfs_stat(id, 0, &leader) || leader.start_time >= program->start_time;
}

static bool shares_a_file(pid_t pid)
{
    vec_foreach (file, inheritance_files()) {
        if (!S_ISCHR(file->mode) &&
            open_files_find(pid, file->fd, file->device, file->inode) == OPEN_SOMEWHERE)
            return true;
    }
    return false;
}

// Daemons move to the root.
static bool works_nearby(pid_t pid)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/cwd", pid);
    AUTO_FREE char *theirs = realpath(link, NULL);
    AUTO_FREE char *ours = realpath(".", NULL);
    if (!theirs || !ours)
        return false;
    return text_equal(theirs, "/") ||
           (text_starts_with(theirs, ours) && strchr("/", theirs[strlen(ours)]));
}

static bool shares_control_group(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/cgroup", pid);
    AUTO(strbuf_deinit) struct strbuf theirs = { 0 };
    AUTO(strbuf_deinit) struct strbuf ours = { 0 };
    succeeded(file_read(path, MIB, &theirs));
    succeeded(file_read("/proc/self/cgroup", MIB, &ours));
    return text_equal(strbuf_text(&theirs), strbuf_text(&ours));
}

static bool resembles_orphan(pid_t pid, const struct task_stat *stat,
                             const struct task_stat *program)
{
    if (!may_adopt(stat->parent_pid) || !is_ours_or_newer(getsid(pid), getsid(0), program) ||
        !is_ours_or_newer(getpgid(pid), getpgrp(), program))
        return false;
    if (getpgid(pid) == getpid())
        return true;
    // A command that payoff's own parent started, such as the next in a pipeline, is no orphan.
    if (stat->parent_pid == getppid() && getsid(pid) == getsid(0))
        return false;
    return shares_a_file(pid) || (works_nearby(pid) && shares_control_group(pid));
}

static bool is_survivor(pid_t pid, const struct task_stat *program, const struct pid_set *born)
{
    struct task_stat stat;
    return (!born || pid_set_find(born, pid)) && procfs_stat(pid, 0, &stat) &&
           stat.start_time >= program->start_time && pid != getpid() &&
           (born || resembles_orphan(pid, &stat, program)) && tree_live_thread(pid);
}

static void search(const struct task_stat *program, const struct pid_set *born,
                   struct pid_vec *survivors)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_survivor(pid, program, born))
            vec_push(survivors, pid);
    }
    closedir(folder);
}

void survivors_list(const struct program *program, const struct pid_set *born,
                    struct pid_vec *survivors)
{
    struct task_stat stat;
    if ((born && !born->count) || !procfs_stat(program->pid, 0, &stat))
        return;
    // A daemon forks twice, and may hand over from a listed process to a new one amid a search.
    for (int i = 0; i < SEARCHES && !survivors->count; i++)
        search(&stat, born, survivors);
}

char *survivors_describe(const struct pid_vec *survivors)
{
    if (!survivors->count)
        return NULL;
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    for (size_t i = 0; i < MIN(survivors->count, MOST_NAMED); i++) {
        struct task_stat stat = { .name = "a process" };
        procfs_stat(survivors->items[i], 0, &stat);
        AUTO_FREE char *name = xasprintf("%s (pid %d)", stat.name, survivors->items[i]);
        strbuf_join(&names, ", ", name);
    }
    if (survivors->count > MOST_NAMED)
        strbuf_printf(&names, " and %zu more", survivors->count - MOST_NAMED);
    return xasprintf("Left running in the background when the program ended: %s. Work done there "
                     "is missing or incomplete. To follow it to its end, add --follow.",
                     strbuf_text(&names));
}
