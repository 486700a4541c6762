// A process and its living descendants, as /proc shows them at the moment.
#pragma once

#include "base/map.h"
#include "target/procfs.h"

MAP_TYPE(pid_set, pid_t, bool);

// Appends the children of all of a process's threads. payoff is nobody's child here, so that it
// can watch the shell that started it without watching itself.
void tree_add_children(pid_t pid, struct pid_vec *pids);

// Appends `root` and its descendants, each parent before its children.
void tree_list(pid_t root, struct pid_vec *pids);

// A thread of the process that is not on its way out, or 0.
pid_t tree_live_thread(pid_t pid);

// The child of payoff's that a process is or descends from, or 0.
pid_t tree_branch_of(pid_t pid);
