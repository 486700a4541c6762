// Finds the code behind a thread's time in the kernel, where perf may not sample the kernel.
//
// A thread that spends a tenth of its time there is stopped for a moment some 200 times a second,
// as the ptrace sampler would stop it. Each stop that finds it in a system call or a page fault is
// posted as a sample, with a share of the kernel time that its clock shows. Other threads are never
// touched. All calls come from the thread that started the program.
#pragma once

#include "record/agent/agents.h"
#include "record/perf/tasks.h"

struct peeks;

// Borrows both. Unless `is_wanted`, it never stops anything.
struct peeks *peeks_create(struct perf_tasks *tasks, struct watch *watch, bool is_wanted);
void peeks_destroy(struct peeks *peeks);

// Call it after each round.
void peeks_poll(struct peeks *peeks);

// What stops the threads, for the caller to attend to until peeks_finish().
struct agents *peeks_agents(const struct peeks *peeks);

// Lets every thread go.
void peeks_finish(struct peeks *peeks);
