// Finds the threads and descendants of the known processes, without tracing them.
//
// The kernel gives out ids in order and tells the last one, so only the ids since the previous
// look need checking. A process stays known when its parent ends; one that is orphaned before it
// is first seen is missed.
#pragma once

#include "record/ptrace/tasks.h"

struct discovery {
    int last_id_fd;
    pid_t last_id;           // 0 if unknown
    struct pid_vec missing;  // ids that were given out, but not yet in /proc at the last look
    uint64_t last_walk_time; // when every known process was last searched
};

void discovery_init(struct discovery *discovery);
void discovery_deinit(struct discovery *discovery);

// Searches every known process, which finds those that are older than the last look too.
void discovery_walk(struct ptrace_tasks *tasks);

void discovery_poll(struct discovery *discovery, struct ptrace_tasks *tasks, uint64_t now);
