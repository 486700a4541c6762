#include "record/perf/task_filter.h"

#include "target/tree.h"

void admission_deinit(struct admission *admission)
{
    pid_set_deinit(&admission->members);
    event_choices_deinit(&admission->choices);
}

void admission_restrict(struct admission *admission, pid_t root)
{
    AUTO_VEC struct pid_vec pids = { 0 };
    tree_list(root, &pids);
    admission->root = root;
    pid_set_deinit(&admission->members);
    vec_foreach (pid, &pids)
        pid_set_get(&admission->members, *pid, NULL);
}

// A member stays one after its exit, for it is still sampled on its way out. It is the fork that
// uses its id again that decides anew.
static bool is_member(struct admission *admission, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_FORK && record->pid == record->tid) {
        if (pid_set_find(&admission->members, record->parent.pid) && record->pid > 0)
            pid_set_get(&admission->members, record->pid, NULL);
        else
            pid_set_remove(&admission->members, record->pid);
    }
    return pid_set_find(&admission->members, record->pid);
}

static bool is_chosen_event(struct admission *admission, const struct perf_record *record)
{
    bool is_new;
    struct thread_on_cpu key = { record->tid, record->cpu };
    uint64_t *choice = event_choices_get(&admission->choices, key, &is_new);
    if (is_new)
        *choice = record->id;
    admission->highest_cpu = MAX(admission->highest_cpu, record->cpu);
    return *choice == record->id;
}

static void forget_choices(struct admission *admission, pid_t tid)
{
    for (int cpu = 0; cpu <= admission->highest_cpu; cpu++)
        event_choices_remove(&admission->choices, (struct thread_on_cpu){ tid, cpu });
}

// An exec by a later thread brings that thread's events to the first one's id.
static bool gives_id_new_events(const struct perf_record *record)
{
    return record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT ||
           (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC));
}

bool admission_allows(struct admission *admission, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_LOST) {
        // The fork that gave a member's id to a stranger may be among what was lost.
        if (admission->root)
            admission_restrict(admission, admission->root);
        return true;
    }
    if (record->type == PERF_RECORD_THROTTLE)
        return true;
    if (admission->root && !is_member(admission, record))
        return false;
    if (gives_id_new_events(record))
        forget_choices(admission, record->tid);
    if (record->type != PERF_RECORD_SAMPLE)
        return true;
    return admission->is_collecting &&
           (!admission->expects_doubles || is_chosen_event(admission, record));
}
