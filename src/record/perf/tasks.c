#include "record/perf/tasks.h"

#include <errno.h>
#include <sched.h>

#include "base/text.h"
#include "target/procfs.h"

// The kernel's PF_EXITING and PF_KTHREAD, as /proc shows them.
#define TASK_IS_EXITING 0x4
#define TASK_IS_KERNEL_THREAD 0x200000

#define MOST_JUST_ENDED 4096

void perf_tasks_deinit(struct perf_tasks *tasks)
{
    pid_map_deinit(&tasks->process_of);
    pid_map_deinit(&tasks->just_ended);
    perf_process_table_deinit(&tasks->processes);
}

bool perf_tasks_has_just_ended(const struct perf_tasks *tasks, const struct perf_record *record)
{
    const pid_t *process = pid_map_find(&tasks->just_ended, record->tid);
    return process && *process == record->pid;
}

bool perf_tasks_is_kernel_thread(const struct perf_tasks *tasks, pid_t pid)
{
    const struct process_threads *threads = perf_process_table_find(&tasks->processes, pid);
    return threads && threads->is_kernel_thread;
}

static void set_kernel_thread(struct perf_tasks *tasks, pid_t pid, bool is_kernel_thread)
{
    perf_process_table_find(&tasks->processes, pid)->is_kernel_thread = is_kernel_thread;
}

static void begin(struct perf_tasks *tasks, const struct task_event *event)
{
    pid_map_remove(&tasks->just_ended, event->tid);
    *pid_map_get(&tasks->process_of, event->tid, NULL) = event->pid;
    perf_process_table_get(&tasks->processes, event->pid, NULL)->count++;
    feed_task(tasks->feed, event);
    clocks_begin_thread(tasks->clocks, event->pid, event->tid);
    wait_poller_begin_thread(tasks->wait_poller, event->pid, event->tid,
                             event->parent_tid ? event->time : 0);
}

void perf_tasks_end(struct perf_tasks *tasks, pid_t tid, uint64_t time)
{
    const pid_t *process = pid_map_find(&tasks->process_of, tid);
    if (!process)
        return;
    pid_t pid = *process;
    pid_map_remove(&tasks->process_of, tid);
    if (tasks->just_ended.count == MOST_JUST_ENDED)
        pid_map_deinit(&tasks->just_ended);
    *pid_map_get(&tasks->just_ended, tid, NULL) = pid;
    wait_poller_end_thread(tasks->wait_poller, tid, time);
    feed_task(tasks->feed,
              &(struct task_event){ .change = TASK_ENDED, .time = time, .pid = pid, .tid = tid });
    clocks_end_thread(tasks->clocks, tid);
    stacks_forget(tasks->stacks, tid);

    struct process_threads *threads = perf_process_table_find(&tasks->processes, pid);
    if (--threads->count == 1 && threads->has_first_exited) {
        perf_tasks_end(tasks, pid, time);
    } else if (threads->count == 0) {
        perf_process_table_remove(&tasks->processes, pid);
        spaces_remove(tasks->spaces, pid);
    }
}

static struct task_event event_for(enum task_change change, const struct perf_record *record)
{
    return (struct task_event){
        .change = change, .time = record->time, .pid = record->pid, .tid = record->tid
    };
}

static void begin_from_proc(struct perf_tasks *tasks, struct task_event event)
{
    if (tasks->is_recorded) {
        begin(tasks, &event);
        return;
    }
    AUTO_FREE char *command = event.tid == event.pid ? procfs_command(event.pid) : NULL;
    event.command = command;
    struct task_stat stat = { 0 };
    if (procfs_stat(event.pid, event.tid, &stat)) {
        event.name = stat.name;
        event.parent_pid = event.tid == event.pid ? stat.parent_pid : event.pid;
    }
    begin(tasks, &event);
    set_kernel_thread(tasks, event.pid, stat.flags & TASK_IS_KERNEL_THREAD);
}

void perf_tasks_meet(struct perf_tasks *tasks, const struct perf_record *record)
{
    const pid_t *process = pid_map_find(&tasks->process_of, record->tid);
    if (process && *process == record->pid)
        return;
    perf_tasks_end(tasks, record->tid, record->time);

    struct task_event event = event_for(TASK_BEGAN, record);
    if (event.tid != event.pid && !perf_process_table_find(&tasks->processes, event.pid)) {
        struct task_event first_thread = event;
        first_thread.tid = event.pid;
        begin_from_proc(tasks, first_thread);
    }
    begin_from_proc(tasks, event);
}

void perf_tasks_fork(struct perf_tasks *tasks, const struct perf_record *record)
{
    struct perf_record parent = { .time = record->time,
                                  .pid = record->parent.pid,
                                  .tid = record->parent.tid };
    if (parent.pid > 0 && parent.tid > 0)
        perf_tasks_meet(tasks, &parent);
    perf_tasks_end(tasks, record->tid, record->time);
    if (record->pid != record->parent.pid)
        spaces_fork(tasks->spaces, record->parent.pid, record->pid);
    struct task_event event = event_for(TASK_BEGAN, record);
    event.parent_pid = record->parent.pid;
    event.parent_tid = record->parent.tid;
    begin(tasks, &event);
    set_kernel_thread(tasks, event.pid, perf_tasks_is_kernel_thread(tasks, event.parent_pid));
}

// NULL if the process has gone on to yet another program since it took `name`.
static char *command_under_name(pid_t pid, const char *name)
{
    AUTO_FREE char *command = procfs_command(pid);
    struct task_stat stat;
    if (!procfs_stat(pid, 0, &stat) || !text_equal(stat.name, name))
        return NULL;
    return take(&command);
}

// A thread that execs takes over the first thread's id, and no EXIT comes for its own.
static void end_other_threads(struct perf_tasks *tasks, const struct perf_record *record)
{
    struct process_threads *threads = perf_process_table_find(&tasks->processes, record->pid);
    threads->has_first_exited = false;
    for (size_t i = tasks->process_of.count; i-- > 0 && threads->count > 1;) {
        struct pid_map_entry thread = tasks->process_of.items[i];
        if (thread.value == record->pid && thread.key != record->tid) {
            clocks_move_thread(tasks->clocks, thread.key, record->tid);
            perf_tasks_end(tasks, thread.key, record->time);
        }
    }
}

void perf_tasks_name(struct perf_tasks *tasks, const struct perf_record *record)
{
    perf_tasks_meet(tasks, record);
    struct task_event event = event_for(TASK_RENAMED, record);
    event.name = record->name;
    AUTO_FREE char *command = NULL;
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        end_other_threads(tasks, record);
        set_kernel_thread(tasks, record->pid, false);
        spaces_remove(tasks->spaces, record->pid);
        stacks_forget(tasks->stacks, record->tid);
        event.change = TASK_EXECUTED;
        if (!tasks->is_recorded)
            event.command = command = command_under_name(record->pid, record->name);
    }
    feed_task(tasks->feed, &event);
}

// The kernel takes the events from a process that gains privileges, and calls that an exit.
static void note_if_still_running(struct perf_tasks *tasks, pid_t pid)
{
    struct task_stat stat;
    if (procfs_stat(pid, 0, &stat) && !(stat.flags & TASK_IS_EXITING))
        feed_note(tasks->feed,
                  "The kernel stopped sampling %s and its children, because it is setuid, has "
                  "capabilities or may not be read. To see inside, profile a plain copy of it.",
                  stat.name);
}

void perf_tasks_exit(struct perf_tasks *tasks, const struct perf_record *record)
{
    if (perf_tasks_has_just_ended(tasks, record))
        return; // it had two events that track it
    perf_tasks_meet(tasks, record);
    struct process_threads *threads = perf_process_table_find(&tasks->processes, record->pid);
    if (record->tid == record->pid && threads->count > 1) {
        threads->has_first_exited = true;
        return;
    }
    perf_tasks_end(tasks, record->tid, record->time);
    if (!tasks->is_recorded && !perf_process_table_find(&tasks->processes, record->pid))
        note_if_still_running(tasks, record->pid);
}

void perf_tasks_list_gone(const struct perf_tasks *tasks, struct u32_vec *tids)
{
    vec_foreach (thread, &tasks->process_of) {
        if (sched_getscheduler(thread->key) < 0 && errno == ESRCH)
            vec_push(tids, (uint32_t)thread->key);
    }
}
