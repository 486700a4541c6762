#include "target/tree.h"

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
