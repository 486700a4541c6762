// The processes and threads of a run. One gets a row in the run file only when a cost names it, so
// that a storm of short-lived processes costs the file nothing.
#pragma once

#include "record/feed.h"
#include "run/writer.h"

struct roster;

// Borrows the writer. Its processes belong to the recording with this id.
struct roster *roster_create(struct run_writer *writer, uint32_t recording, uint64_t start_time);
void roster_destroy(struct roster *roster);

void roster_update(struct roster *roster, const struct task_event *event);

// Notes how many CPUs a thread may use.
void roster_set_cpus(struct roster *roster, pid_t tid, unsigned cpus);

// The id of a thread's row. One that no event announced is added without a name.
uint32_t roster_thread_id(struct roster *roster, pid_t pid, pid_t tid);
