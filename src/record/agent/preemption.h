// Finds the thread that was on the caller's CPU when a timer woke the caller. Only that one stands
// at a random place. Any other that /proc calls running is queueing, and stands where it last woke
// or yielded, which is mostly a system call, however little time that takes.
//
// For a thread that is pinned to one CPU.
#pragma once

#include "base/map.h"
#include "target/procfs.h"

// A thread that may be stopped. The two addresses tell the program that was found fit for it from
// one that has been executed since.
struct candidate_thread {
    pid_t pid;
    pid_t tid;
    uint64_t stack_start;
    uint64_t code_start;
};

VEC_TYPE(candidate_thread_vec, struct candidate_thread);

struct followed_thread {
    struct candidate_thread candidate;
    int schedule_fd;               // -1 when not kept open
    struct task_schedule schedule; // at the last look
    uint64_t found_time;           // its CPU time when it was last found
    uint64_t excused_time;         // by which it has delayed ticks, put down to long calls
};

MAP_TYPE(followed_threads, pid_t, struct followed_thread);

struct preemption {
    int cpu;
    uint64_t period;
    int own_schedule_fd;
    uint64_t queue_time; // the caller's own, before it slept
    int own_sched_fd;
    size_t spare_fds;
    struct followed_threads threads;
};

void preemption_init(struct preemption *preemption, int cpu, uint64_t period);

// Replaces the candidates. Returns whether any of them is new.
bool preemption_follow(struct preemption *preemption, const struct candidate_thread_vec *threads);

// Call the one just before sleeping, and the other first thing if a timer ended the sleep. It gives
// NULL if no candidate was running then.
void preemption_prepare(struct preemption *preemption);
const struct followed_thread *preemption_find(struct preemption *preemption);

// Where the kernel tells nothing of scheduling, as gVisor does, every thread that may be running
// has to be stopped instead.
bool preemption_is_blind(const struct preemption *preemption);
bool preemption_may_be_running(const struct followed_thread *thread);
