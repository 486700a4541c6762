#include "target/tree.h"

#define PF_EXITING 0x4

void tree_add_children(pid_t pid, struct pid_vec *pids)
{
    AUTO_VEC struct pid_vec tids = { 0 };
    AUTO_VEC struct pid_vec children = { 0 };
    procfs_threads(pid, &tids);
    vec_foreach (tid, &tids)
        procfs_children(pid, *tid, &children);
    vec_foreach (child, &children) {
        if (*child != getpid())
            vec_push(pids, *child);
    }
}

void tree_list(pid_t root, struct pid_vec *pids)
{
    size_t next = pids->count;
    vec_push(pids, root);
    for (; next < pids->count; next++)
        tree_add_children(pids->items[next], pids);
}

pid_t tree_live_thread(pid_t pid)
{
    AUTO_VEC struct pid_vec tids = { 0 };
    procfs_threads(pid, &tids);
    vec_foreach (tid, &tids) {
        struct task_stat stat;
        if (procfs_stat(pid, *tid, &stat) && !(stat.flags & PF_EXITING))
            return *tid;
    }
    return 0;
}

pid_t tree_branch_of(pid_t pid)
{
    for (struct task_stat stat; pid > 0 && procfs_stat(pid, 0, &stat); pid = stat.parent_pid) {
        if (stat.parent_pid == getpid())
            return pid;
    }
    return 0;
}
