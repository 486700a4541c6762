#include "record/perf/task_filter.h"

#include "target/tree.h"

void task_filter_deinit(struct task_filter *task_filter)
{
    pid_set_deinit(&task_filter->members);
    event_choices_deinit(&task_filter->choices);
}

void task_filter_restrict(struct task_filter *task_filter, pid_t root)
{
    AUTO_VEC struct pid_vec pids = { 0 };
    tree_list(root, &pids);
    task_filter->root = root;
    pid_set_deinit(&task_filter->members);
    vec_foreach (pid, &pids)
        pid_set_get(&task_filter->members, *pid, NULL);
}

// A member stays one after its exit, for it is still sampled on its way out. It is the fork that
// uses its id again that decides anew.
static bool is_member(struct task_filter *task_filter, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_FORK && record->pid == record->tid) {
        if (pid_set_find(&task_filter->members, record->parent.pid) && record->pid > 0)
            pid_set_get(&task_filter->members, record->pid, NULL);
        else
            pid_set_remove(&task_filter->members, record->pid);
    }
    return pid_set_find(&task_filter->members, record->pid);
}

static bool is_chosen_event(struct task_filter *task_filter, const struct perf_record *record)
{
    bool is_new;
    struct thread_on_cpu key = { record->tid, record->cpu };
    uint64_t *choice = event_choices_get(&task_filter->choices, key, &is_new);
    if (is_new)
        *choice = record->id;
    task_filter->highest_cpu = MAX(task_filter->highest_cpu, record->cpu);
    return *choice == record->id;
}

static void forget_choices(struct task_filter *task_filter, pid_t tid)
{
    for (int cpu = 0; cpu <= task_filter->highest_cpu; cpu++)
        event_choices_remove(&task_filter->choices, (struct thread_on_cpu){ tid, cpu });
}

// An exec by a later thread brings that thread's events to the first one's id.
static bool gives_id_new_events(const struct perf_record *record)
{
    return record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT ||
           (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC));
}

bool task_filter_allows(struct task_filter *task_filter, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_LOST) {
        // The fork that gave a member's id to a stranger may be among what was lost.
        if (task_filter->root)
            task_filter_restrict(task_filter, task_filter->root);
        return true;
    }
    if (record->type == PERF_RECORD_THROTTLE)
        return true;
    if (task_filter->root && !is_member(task_filter, record))
        return false;
    if (gives_id_new_events(record))
        forget_choices(task_filter, record->tid);
    if (record->type != PERF_RECORD_SAMPLE)
        return true;
    return task_filter->is_collecting &&
           (!task_filter->expects_doubles || is_chosen_event(task_filter, record));
}
