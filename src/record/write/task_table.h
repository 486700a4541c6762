// The processes and threads of a run. One gets a row in the run file only when a cost names it, so
// that a storm of short-lived processes costs the file nothing.
#pragma once

#include "record/feed.h"
#include "run/writer.h"

struct task_table;

// Borrows the writer. Its processes belong to the recording with this id.
struct task_table *task_table_create(struct run_writer *writer, uint32_t recording,
                                     uint64_t start_time);
void task_table_destroy(struct task_table *task_table);

void task_table_update(struct task_table *task_table, const struct task_event *event);

// Notes how many CPUs a thread may use.
void task_table_set_cpus(struct task_table *task_table, pid_t tid, unsigned cpus);

// A context that has only the thread, with the name that it has just now. One that no event
// announced is added without a name.
struct run_context task_table_context(struct task_table *task_table, pid_t pid, pid_t tid);
