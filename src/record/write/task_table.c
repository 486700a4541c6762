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
    uint32_t id; // likewise
    pid_t pid;
    struct run_thread row;
};

MAP_TYPE(process_map, pid_t, struct process);
MAP_TYPE(thread_map, pid_t, struct thread);

struct roster {
    struct run_writer *writer;
    uint32_t recording;
    uint64_t start_time;
    struct process_map processes;
    struct thread_map threads;
    struct strset names;
};

struct roster *roster_create(struct run_writer *writer, uint32_t recording, uint64_t start_time)
{
    struct roster *roster = new_object(struct roster);
    roster->writer = writer;
    roster->recording = recording;
    roster->start_time = start_time;
    return roster;
}

void roster_destroy(struct roster *roster)
{
    vec_foreach (entry, &roster->processes)
        free(entry->value.command);
    process_map_deinit(&roster->processes);
    thread_map_deinit(&roster->threads);
    strset_deinit(&roster->names);
    free(roster);
}

// The kernel cuts names short. The command often has the rest.
static const char *whole_name(struct roster *roster, const char *name, const char *command)
{
    if (command && strlen(name) == KERNEL_NAME_LENGTH) {
        AUTO_FREE char *word = xstrndup(command, strcspn(command, " "));
        if (text_starts_with(path_base(word), name))
            return strset_intern(&roster->names, path_base(word));
    }
    return name;
}

static void begin_process(struct roster *roster, const struct task_event *event, const char *name)
{
    const struct process *parent =
        event->parent_pid ? process_map_find(&roster->processes, event->parent_pid) : NULL;
    bool is_copy = event->change == TASK_BEGAN && parent && !event->command;
    const char *command = is_copy ? parent->command : event->command;
    struct process fresh = {
        .name = is_copy && !event->name ? parent->name : whole_name(roster, name, command),
        .command = command ? xstrdup(command) : NULL,
    };
    struct process *process = process_map_get(&roster->processes, event->pid, NULL);
    free(process->command);
    *process = fresh;
}

static int64_t time_of(const struct roster *roster, const struct task_event *event)
{
    return event->time ? (int64_t)(event->time - MIN(event->time, roster->start_time))
                       : RUN_UNKNOWN;
}

static void rewrite(struct roster *roster, const struct thread *thread)
{
    if (thread->id)
        run_writer_replace(roster->writer, RUN_THREADS, thread->id, &thread->row);
}

static void note_end(struct roster *roster, const struct task_event *event)
{
    struct thread *thread = thread_map_find(&roster->threads, event->tid);
    if (!thread || thread->row.ended != RUN_UNKNOWN)
        return;
    thread->row.ended = time_of(roster, event);
    rewrite(roster, thread);
}

static void begin_thread(struct roster *roster, const struct task_event *event)
{
    const struct thread *parent =
        event->parent_tid ? thread_map_find(&roster->threads, event->parent_tid) : NULL;
    const char *name = strset_intern(&roster->names, event->name);
    if (!name)
        name = parent ? parent->row.name : NAMELESS;
    if (event->tid == event->pid || !process_map_find(&roster->processes, event->pid))
        begin_process(roster, event, name);
    note_end(roster, event); // of the program that an exec replaces
    *thread_map_get(&roster->threads, event->tid, NULL) = (struct thread){
        .pid = event->pid,
        .row = { .name = name,
                 .tid = (uint32_t)MAX(event->tid, 0),
                 .began = time_of(roster, event),
                 .ended = RUN_UNKNOWN },
    };
}

static void rename_thread(struct roster *roster, const struct task_event *event)
{
    struct thread *thread = thread_map_find(&roster->threads, event->tid);
    if (!thread || !event->name)
        return;
    thread->row.name = strset_intern(&roster->names, event->name);
    rewrite(roster, thread);
}

// Its names stay, because time from the clocks may come later. The command is the bulk of it.
static void end_thread(struct roster *roster, const struct task_event *event)
{
    struct process *process = process_map_find(&roster->processes, event->pid);
    if (process && event->tid == event->pid)
        free(take(&process->command));
    note_end(roster, event);
}

void roster_update(struct roster *roster, const struct task_event *event)
{
    switch (event->change) {
    case TASK_BEGAN:
    case TASK_EXECUTED:
        begin_thread(roster, event);
        break;
    case TASK_RENAMED:
        rename_thread(roster, event);
        break;
    case TASK_ENDED:
        end_thread(roster, event);
        break;
    }
}

void roster_set_cpus(struct roster *roster, pid_t tid, unsigned cpus)
{
    struct thread *thread = thread_map_find(&roster->threads, tid);
    if (!thread || thread->row.cpus == cpus)
        return;
    thread->row.cpus = cpus;
    rewrite(roster, thread);
}

static uint32_t process_id(struct roster *roster, pid_t pid)
{
    struct process *process = process_map_find(&roster->processes, pid);
    if (!process->id) {
        struct run_process row = { process->name, process->command, roster->recording,
                                   (uint32_t)MAX(pid, 0) };
        process->id = run_writer_add(roster->writer, RUN_PROCESSES, &row);
    }
    return process->id;
}

uint32_t roster_thread_id(struct roster *roster, pid_t pid, pid_t tid)
{
    struct thread *thread = thread_map_find(&roster->threads, tid);
    if (!thread || thread->pid != pid) {
        begin_thread(roster, &(struct task_event){ .change = TASK_BEGAN, .pid = pid, .tid = tid });
        thread = thread_map_find(&roster->threads, tid);
    }
    if (!thread->id) {
        thread->row.process = process_id(roster, pid);
        thread->id = run_writer_add(roster->writer, RUN_THREADS, &thread->row);
    }
    return thread->id;
}
