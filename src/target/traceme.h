// A thread of the program that calls PTRACE_TRACEME makes payoff its tracer unasked. It then stops
// at its next signal or exec, and lingers when it ends, until payoff attends to it.
#pragma once

#include "target/tracer.h"

// Lets such threads go, each with its signal. Call it after every SIGCHLD. Threads that `tracer`
// holds are left to it; it may be NULL.
void traceme_release(pid_t program, const struct tracer *tracer);
