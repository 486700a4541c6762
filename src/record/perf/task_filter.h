// Decides which records count, from their ids alone, so that nothing is read of a process that
// does not. Records must come in order of time.
#pragma once

#include "base/map.h"
#include "record/perf/record.h"
#include "target/tree.h"

struct thread_on_cpu {
    pid_t tid;
    int cpu;
};

MAP_TYPE(event_choices, struct thread_on_cpu, uint64_t);

// A zeroed one admits every record but samples, which wait for `is_collecting`.
struct task_filter {
    bool is_collecting;

    // With CPU-wide events: if `root` is set, only it and its descendants count.
    pid_t root;
    struct pid_set members;

    // A thread that is born while payoff attaches may both inherit events and get its own.
    // If this is set, only the first event to sample a thread on a CPU counts.
    bool expects_doubles;
    struct event_choices choices;
    int highest_cpu;
};

void task_filter_deinit(struct task_filter *task_filter);

// Admits only `root` and its descendants from now on. Call it once forks are being reported.
void task_filter_restrict(struct task_filter *task_filter, pid_t root);

bool task_filter_allows(struct task_filter *task_filter, const struct perf_record *record);
