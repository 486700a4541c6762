// Follows threads and processes through perf records, and keeps everything that has state for each
// of them in step: the feed, the address spaces, the stacks and the clocks. Records can be lost,
// so any of them may be the first news of its thread.
#pragma once

#include "base/map.h"
#include "record/clocks.h"
#include "record/perf/stacks.h"
#include "record/waits/wait_poller.h"

struct process_threads {
    unsigned count;
    bool is_kernel_thread;
    bool has_first_exited; // it is kept until the others end, since one of them may take its id
};

MAP_TYPE(pid_map, pid_t, pid_t);
MAP_TYPE(perf_process_table, pid_t, struct process_threads);

// Fill in the first four, which are borrowed, and `is_recorded`. Zero the rest.
struct perf_tasks {
    struct feed *feed;
    struct spaces *spaces;
    struct stacks *stacks;
    struct clocks *clocks;
    struct wait_poller *wait_poller;
    bool is_recorded;          // earlier, so /proc has nothing to say of its tasks
    struct pid_map process_of; // each live thread
    struct perf_process_table processes;
    struct pid_map just_ended; // the process of each thread that ended lately
};

void perf_tasks_deinit(struct perf_tasks *tasks);

// Begins the record's thread if it is not known.
void perf_tasks_meet(struct perf_tasks *tasks, const struct perf_record *record);

// CPU-wide events go on sampling a thread for a moment after its EXIT.
bool perf_tasks_has_just_ended(const struct perf_tasks *tasks, const struct perf_record *record);

bool perf_tasks_is_kernel_thread(const struct perf_tasks *tasks, pid_t pid);

// For FORK, COMM and EXIT records.
void perf_tasks_fork(struct perf_tasks *tasks, const struct perf_record *record);
void perf_tasks_name(struct perf_tasks *tasks, const struct perf_record *record);
void perf_tasks_exit(struct perf_tasks *tasks, const struct perf_record *record);

// After a loss, finds the threads whose EXIT may never come. List those that are gone, then take
// the records that they left in the rings, and then end them.
void perf_tasks_list_gone(const struct perf_tasks *tasks, struct u32_vec *tids);
void perf_tasks_end(struct perf_tasks *tasks, pid_t tid, uint64_t time);
