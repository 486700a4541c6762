// Finds the code behind a thread's time in the kernel, where perf may not sample the kernel.
//
// A thread that spends a tenth of its time there is stopped for a moment some 200 times a second,
// as the ptrace sampler would stop it. Each stop that finds it in a system call or a page fault is
// posted as a sample, with a share of the kernel time that its clock shows. Other threads are never
// touched. All calls come from the thread that started the program.
#pragma once

#include "record/agent/agents.h"
#include "record/perf/tasks.h"

struct kernel_callers;

// Borrows both. Unless `is_wanted`, it never stops anything.
struct kernel_callers *kernel_callers_create(struct perf_tasks *tasks, struct watch *watch,
                                             bool is_wanted);
void kernel_callers_destroy(struct kernel_callers *kernel_callers);

// Call it after each round.
void kernel_callers_poll(struct kernel_callers *kernel_callers);

// What stops the threads, for the caller to attend to until kernel_callers_finish().
struct agents *kernel_callers_agents(const struct kernel_callers *kernel_callers);

// Lets every thread go.
void kernel_callers_finish(struct kernel_callers *kernel_callers);
