#include "record/ptrace/discovery.h"

#include <fcntl.h>

#include "base/clock.h"

#define MOST_IDS_CHECKED 256
#define WALK_INTERVAL NS_PER_S // catches whatever checking the ids let slip
#define BLIND_WALK_INTERVAL (20 * NS_PER_MS)
#define WALK_REST_FACTOR 5 // a walk is slow where children must be searched for

// Both files end with the id. Some containers make up the second.
static int open_last_id(void)
{
    int fd = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? fd : open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
}

static pid_t read_last_id(int fd)
{
    char line[128] = "";
    if (pread(fd, line, sizeof line - 1, 0) <= 0)
        return 0;
    const char *space = strrchr(line, ' ');
    return (pid_t)strtol(space ? space : line, NULL, 10);
}

void discovery_init(struct discovery *discovery)
{
    *discovery = (struct discovery){ .last_id_fd = open_last_id(), .last_walk_time = clock_now() };
    discovery->last_id = read_last_id(discovery->last_id_fd);
}

void discovery_deinit(struct discovery *discovery)
{
    fd_release(&discovery->last_id_fd);
    vec_deinit(&discovery->missing);
}

static void add_children(struct ptrace_tasks *tasks, pid_t pid, pid_t tid)
{
    AUTO_VEC struct pid_vec children = { 0 };
    procfs_children(pid, tid, &children);
    vec_foreach (child, &children)
        ptrace_tasks_add(tasks, *child, *child);
}

void discovery_walk(struct ptrace_tasks *tasks)
{
    // The table grows as children are found, so they are searched in their turn.
    for (size_t i = 0; i < tasks->processes.count; i++) {
        pid_t pid = tasks->processes.items[i].key;
        AUTO_VEC struct pid_vec tids = { 0 };
        procfs_threads(pid, &tids);
        vec_foreach (tid, &tids) {
            ptrace_tasks_add(tasks, pid, *tid);
            add_children(tasks, pid, *tid);
        }
    }
}

// Adds the task with this id if it is the program's. Returns whether there is such a task at all.
static bool check_id(struct ptrace_tasks *tasks, pid_t id)
{
    uint64_t pid;
    if (!procfs_status_field(id, 0, "Tgid", 10, &pid))
        return false;
    struct task_stat stat;
    if (ptrace_tasks_process(tasks, (pid_t)pid) ||
        (procfs_stat(id, id, &stat) && ptrace_tasks_process(tasks, stat.parent_pid)))
        ptrace_tasks_add(tasks, (pid_t)pid, id);
    return true;
}

static void check_ids(struct discovery *discovery, struct ptrace_tasks *tasks, pid_t first,
                      pid_t last)
{
    vec_foreach (id, &discovery->missing)
        check_id(tasks, *id);
    discovery->missing.count = 0;
    for (pid_t id = first; id <= last; id++) {
        if (!check_id(tasks, id))
            vec_push(&discovery->missing, id);
    }
}

void discovery_poll(struct discovery *discovery, struct ptrace_tasks *tasks, uint64_t now)
{
    pid_t before = discovery->last_id;
    pid_t last = discovery->last_id = read_last_id(discovery->last_id_fd);
    bool is_short_run = last >= before && last - before <= MOST_IDS_CHECKED;
    if (last && is_short_run)
        check_ids(discovery, tasks, before + 1, last);
    uint64_t interval = last ? WALK_INTERVAL : BLIND_WALK_INTERVAL;
    if (!is_short_run || now >= discovery->last_walk_time + interval) {
        discovery_walk(tasks);
        discovery->last_walk_time = now + WALK_REST_FACTOR * (clock_now() - now);
    }
}
