// What payoff knows of x86-64 system calls, by number.
#pragma once

#include "run/states.h"

// NULL for a call that is newer than the headers that payoff was built with.
const char *syscall_name(uint64_t number);

// What a thread that is blocked in the call waits for. `task_state` is its letter in /proc.
enum thread_state syscall_wait_state(uint64_t number, char task_state);
