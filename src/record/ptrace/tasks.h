// The processes and threads that the ptrace sampler knows of. Nothing reports their lives to it, so
// all comes from reading /proc. Each change that a reading shows is posted to the feed.
#pragma once

#include "base/map.h"
#include "catalog/maps/spaces.h"
#include "record/clocks.h"
#include "record/waits/wait_poller.h"
#include "target/procfs.h"
#include "target/trace_hazard.h"

struct process {
    pid_t pid;
    unsigned thread_count;
    char name[TASK_NAME_SIZE];

    // An exec changes these. All are 0 until it is first seen with a program loaded.
    struct process_layout {
        uint64_t stack_start;
        uint64_t code_start;
        uint64_t is_fork; // it has made no exec of its own
    } layout;

    bool is_inspected;
    struct trace_hazard trace_hazard;
    bool has_tracing_ancestor;
    uint64_t retry_time; // after a refusal, when to try attaching again

    bool may_have_new_code;
    uint64_t maps_time; // when its mappings were last read
    uint64_t maps_cost; // about how long that takes
};

struct thread {
    struct process *process;
    pid_t tid;
    int stat_fd; // these two are -1 when not kept open
    int schedule_fd;

    // The latest readings.
    struct task_stat stat;
    struct task_schedule schedule;
    unsigned quiet_polls; // how many in a row found that it had not run

    uint64_t charged_time; // the CPU time that samples stand for, or never will
    uint64_t tallied_time; // its CPU time when collection last went on or off
    uint64_t system_time;  // its time in the kernel at its last sample
    bool was_refused;      // the last attempt to attach to it failed
};

MAP_TYPE(process_table, pid_t, struct process *);
MAP_TYPE(thread_table, pid_t, struct thread *);

struct ptrace_tasks {
    struct feed *feed;
    struct clocks *clocks;
    struct spaces *spaces;
    struct wait_poller *wait_poller;
    struct process_table processes;
    struct thread_table threads;
    struct trace_hazard_cache trace_hazards;
    size_t spare_fds;
    bool is_collecting;
};

void ptrace_tasks_init(struct ptrace_tasks *tasks, struct feed *feed);
void ptrace_tasks_deinit(struct ptrace_tasks *tasks);

// Adds a thread, and its process if that is new. Does nothing if it is known or has gone.
void ptrace_tasks_add(struct ptrace_tasks *tasks, pid_t pid, pid_t tid);

// Posts a thread's end and frees it. The last entry of `threads` takes its place.
void ptrace_tasks_remove(struct ptrace_tasks *tasks, struct thread *thread);

// NULL for one that is not known.
struct thread *ptrace_tasks_thread(const struct ptrace_tasks *tasks, pid_t tid);
struct process *ptrace_tasks_process(const struct ptrace_tasks *tasks, pid_t pid);

// These bring a thread's readings up to date, and return false if it has ended.
// Reading `stat` also notices an exec, or a new name.
bool ptrace_tasks_read_schedule(struct ptrace_tasks *tasks, struct thread *thread);
bool ptrace_tasks_read_stat(struct ptrace_tasks *tasks, struct thread *thread);

// Draws a line under every thread's CPU time, so that none from a pause is ever charged.
void ptrace_tasks_set_collecting(struct ptrace_tasks *tasks, bool is_on);

// Closes an idle thread's files, if they are in short supply.
void ptrace_tasks_rest(struct ptrace_tasks *tasks, struct thread *thread);

// Why a process must not be traced, in words that follow a colon; or NULL.
const char *ptrace_tasks_reason_to_spare(struct ptrace_tasks *tasks, struct process *process);
