// A process that was running before payoff came. Holding one does nothing to it.
#pragma once

#include "base/error.h"
#include "target/procfs.h"

struct running {
    pid_t pid;
    char name[TASK_NAME_SIZE];
    char *command; // its arguments, or its name if it has none
    int stat_fd;   // stays with this process, though its id may be used again
    int end_fd;    // readable once it has ended; -1 before Linux 5.3
};

// Fails if `pid` is no process, or one that this user may not inspect.
MUST_CHECK struct error *running_create(pid_t pid, struct running **result);
void running_destroy(struct running *running);

bool running_has_ended(const struct running *running);
