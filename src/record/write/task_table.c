#include "record/write/task_table.h"

#include "base/file.h"
#include "base/map.h"
#include "base/strset.h"
#include "base/text.h"

#define NAMELESS "[unknown]"
#define KERNEL_NAME_LENGTH 15

struct process {
    uint32_t id; // 0 until it has a row
    const char *name;
    char *command;
};

struct thread {
    uint32_t id;      // likewise
    uint32_t name_id; // likewise, for its present name
    pid_t pid;
    struct run_thread row;
};

MAP_TYPE(process_map, pid_t, struct process);
MAP_TYPE(thread_map, pid_t, struct thread);

struct task_table {
    struct run_writer *writer;
    uint32_t recording;
    uint64_t start_time;
    struct process_map processes;
    struct thread_map threads;
    struct strset names;
};

struct task_table *task_table_create(struct run_writer *writer, uint32_t recording,
                                     uint64_t start_time)
{
    struct task_table *task_table = new_object(struct task_table);
    task_table->writer = writer;
    task_table->recording = recording;
    task_table->start_time = start_time;
    return task_table;
}

void task_table_destroy(struct task_table *task_table)
{
    vec_foreach (entry, &task_table->processes)
        free(entry->value.command);
    process_map_deinit(&task_table->processes);
    thread_map_deinit(&task_table->threads);
    strset_deinit(&task_table->names);
    free(task_table);
}

// The kernel cuts names short. The command often has the rest.
static const char *whole_name(struct task_table *task_table, const char *name, const char *command)
{
    if (command && strlen(name) == KERNEL_NAME_LENGTH) {
        AUTO_FREE char *word = xstrndup(command, strcspn(command, " "));
        if (text_starts_with(path_base(word), name))
            return strset_intern(&task_table->names, path_base(word));
    }
    return name;
}

static void begin_process(struct task_table *task_table, const struct task_event *event,
                          const char *name)
{
    const struct process *parent =
        event->parent_pid ? process_map_find(&task_table->processes, event->parent_pid) : NULL;
    bool is_copy = event->change == TASK_BEGAN && parent && !event->command;
    const char *command = is_copy ? parent->command : event->command;
    struct process fresh = {
        .name = is_copy && !event->name ? parent->name : whole_name(task_table, name, command),
        .command = command ? xstrdup(command) : NULL,
    };
    struct process *process = process_map_get(&task_table->processes, event->pid, NULL);
    free(process->command);
    *process = fresh;
}

static int64_t time_of(const struct task_table *task_table, const struct task_event *event)
{
    return event->time ? (int64_t)(event->time - MIN(event->time, task_table->start_time))
                       : RUN_UNKNOWN;
}

static void rewrite(struct task_table *task_table, const struct thread *thread)
{
    if (thread->id)
        run_writer_replace(task_table->writer, RUN_THREADS, thread->id, &thread->row);
}

static void note_end(struct task_table *task_table, const struct task_event *event)
{
    struct thread *thread = thread_map_find(&task_table->threads, event->tid);
    if (!thread || thread->row.ended != RUN_UNKNOWN)
        return;
    thread->row.ended = time_of(task_table, event);
    rewrite(task_table, thread);
}

static void begin_thread(struct task_table *task_table, const struct task_event *event)
{
    const struct thread *parent =
        event->parent_tid ? thread_map_find(&task_table->threads, event->parent_tid) : NULL;
    const char *name = strset_intern(&task_table->names, event->name);
    if (!name)
        name = parent ? parent->row.name : NAMELESS;
    if (event->tid == event->pid || !process_map_find(&task_table->processes, event->pid))
        begin_process(task_table, event, name);
    note_end(task_table, event); // of the program that an exec replaces
    *thread_map_get(&task_table->threads, event->tid, NULL) = (struct thread){
        .pid = event->pid,
        .row = { .name = name,
                 .tid = (uint32_t)MAX(event->tid, 0),
                 .began = time_of(task_table, event),
                 .ended = RUN_UNKNOWN },
    };
}

static void rename_thread(struct task_table *task_table, const struct task_event *event)
{
    struct thread *thread = thread_map_find(&task_table->threads, event->tid);
    if (!thread || !event->name)
        return;
    thread->row.name = strset_intern(&task_table->names, event->name);
    thread->name_id = 0;
    rewrite(task_table, thread);
}

// Its names stay, because time from the clocks may come later. The command is the bulk of it.
static void end_thread(struct task_table *task_table, const struct task_event *event)
{
    struct process *process = process_map_find(&task_table->processes, event->pid);
    if (process && event->tid == event->pid)
        free(take(&process->command));
    note_end(task_table, event);
}

void task_table_update(struct task_table *task_table, const struct task_event *event)
{
    switch (event->change) {
    case TASK_BEGAN:
    case TASK_EXECUTED:
        begin_thread(task_table, event);
        break;
    case TASK_RENAMED:
        rename_thread(task_table, event);
        break;
    case TASK_ENDED:
        end_thread(task_table, event);
        break;
    }
}

void task_table_set_cpus(struct task_table *task_table, pid_t tid, unsigned cpus)
{
    struct thread *thread = thread_map_find(&task_table->threads, tid);
    if (!thread || thread->row.cpus == cpus)
        return;
    thread->row.cpus = cpus;
    rewrite(task_table, thread);
}

static uint32_t process_id(struct task_table *task_table, pid_t pid)
{
    struct process *process = process_map_find(&task_table->processes, pid);
    if (!process->id) {
        struct run_process row = { process->name, process->command, task_table->recording,
                                   (uint32_t)MAX(pid, 0) };
        process->id = run_writer_add(task_table->writer, RUN_PROCESSES, &row);
    }
    return process->id;
}

struct run_context task_table_context(struct task_table *task_table, pid_t pid, pid_t tid)
{
    struct thread *thread = thread_map_find(&task_table->threads, tid);
    if (!thread || thread->pid != pid) {
        begin_thread(task_table,
                     &(struct task_event){ .change = TASK_BEGAN, .pid = pid, .tid = tid });
        thread = thread_map_find(&task_table->threads, tid);
    }
    if (!thread->id) {
        thread->row.process = process_id(task_table, pid);
        thread->id = run_writer_add(task_table->writer, RUN_THREADS, &thread->row);
    }
    if (!thread->name_id && !text_equal(thread->row.name, NAMELESS)) {
        struct run_thread_name name = { thread->row.name };
        thread->name_id = run_writer_intern(task_table->writer, RUN_THREAD_NAMES, &name);
    }
    return (struct run_context){ .thread = thread->id, .thread_name = thread->name_id };
}
