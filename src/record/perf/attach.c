#include "record/perf/attach.h"

#include <errno.h>

#include "base/clock.h"
#include "target/tree.h"

// Threads inherit events only from a parent that has them, so the search is repeated until it finds
// no new ones. A program that never stops making them has long since passed the events on by then.
#define MOST_SEARCHES 8

struct attachment {
    struct events *events;
    struct perf_tasks *tasks;
    pid_t root;
    struct id_map tried; // by thread
};

static void attachment_deinit(struct attachment *attachment)
{
    id_map_deinit(&attachment->tried);
}

static struct error *attach_thread(struct attachment *attachment, pid_t pid, pid_t tid)
{
    int errnum = events_add(attachment->events, tid);
    if (errnum == ESRCH)
        return NULL;
    if (errnum == EACCES && pid != attachment->root) {
        feed_note(attachment->tasks->feed,
                  "Process %d was not sampled: it is setuid or belongs to another user.", pid);
        return NULL;
    }
    if (errnum)
        return perf_refusal(errnum);
    perf_tasks_meet(attachment->tasks,
                    &(struct perf_record){ .time = clock_now(), .pid = pid, .tid = tid });
    return NULL;
}

static struct error *attach_process(struct attachment *attachment, pid_t pid)
{
    AUTO_VEC struct pid_vec tids = { 0 };
    procfs_threads(pid, &tids);
    size_t known = attachment->tried.count;
    vec_foreach (tid, &tids) {
        bool is_new;
        id_map_get(&attachment->tried, (uint64_t)*tid, &is_new);
        if (is_new)
            TRY(attach_thread(attachment, pid, *tid));
    }
    if (attachment->tried.count > known)
        space_refresh(spaces_get(attachment->tasks->spaces, pid), 0);
    return NULL;
}

struct error *perf_attach(struct events *events, struct perf_tasks *tasks, pid_t root)
{
    AUTO(attachment_deinit) struct attachment attachment = { events, tasks, root, { 0 } };
    for (int search = 0; search < MOST_SEARCHES; search++) {
        size_t known = attachment.tried.count;
        AUTO_VEC struct pid_vec pids = { 0 };
        tree_list(root, &pids);
        vec_foreach (pid, &pids)
            TRY(attach_process(&attachment, *pid));
        if (attachment.tried.count == known)
            break;
    }
    return NULL;
}
