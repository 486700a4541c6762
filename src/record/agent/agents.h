// Stops running threads at random moments, fairly and whatever becomes of payoff. Each CPU that the
// threads use gets a process of its own for that, an agent, for two reasons.
//
// A request to stop takes microseconds to reach another CPU, and any system call meanwhile stops
// the thread first. An agent's timer takes the CPU from the thread wherever that stands.
//
// A stop may break a call, which is mended only afterwards. An agent outlives payoff to do so.
//
// Where the kernel lets only an ancestor attach, the agent keeps the thread off its CPU while
// payoff itself stops it. All calls come from the thread that started the program.
#pragma once

#include "control/watch.h"
#include "record/agent/preemption.h"
#include "target/tracer.h"

struct agents;

struct agents_client {
    struct tracer_client tracer;
    // The thread may not be traced. Gets the same context.
    void (*refused)(void *context, pid_t tid, int errnum);
};

// Each CPU ticks once in `period`, on average. The watch's descriptor becomes readable whenever
// agents_attend() has work to do.
struct agents *agents_create(struct watch *watch, uint64_t period, struct agents_client client);

// Lets every thread go. An agent that is completing a transfer is left to finish it.
void agents_destroy(struct agents *agents);

// Adds a thread, as `stat` shows it, to the next list of those that may be stopped.
void agents_propose(struct agents *agents, pid_t pid, pid_t tid, const struct task_stat *stat);

// Puts that list in force, and ends a rest. Returns whether it has the same threads on the same
// CPUs as the last, and is not empty.
bool agents_commit(struct agents *agents);

// Stops no more threads, and waits a moment for those that are held to be free.
void agents_rest(struct agents *agents);

// Calls the client for the threads that have stopped. Call it after watch_check(), which uses up
// SIGCHLD. Returns whether watch_check() must be called again at once.
bool agents_attend(struct agents *agents);

// Whether no thread depends on payoff to go on.
bool agents_are_idle(const struct agents *agents);
