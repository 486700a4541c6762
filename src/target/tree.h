// A process and its living descendants, as /proc shows them at the moment.
#pragma once

#include "target/procfs.h"

// Appends the children of all of a process's threads. payoff is nobody's child here, so that it
// can watch the shell that started it without watching itself.
void tree_add_children(pid_t pid, struct pid_vec *pids);

// Appends `root` and its descendants, each parent before its children.
void tree_list(pid_t root, struct pid_vec *pids);
