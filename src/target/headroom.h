// How much more memory a process and its copies could use.
#pragma once

#include <sys/types.h>

#include "base/macros.h"

// In bytes: the least of what the machine has available and what each of the process's control
// groups still allows.
uint64_t headroom_of(pid_t pid);

// Whether a fork could make the process's later allocations fail, as under strict overcommit.
bool headroom_fork_strains_commit(pid_t pid);
