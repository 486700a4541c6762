// Times code on several CPUs at once, or on one for longer than the scheduler leaves it alone.
// For a process of its own: threads spin while they wait for each other.
#pragma once

#include "machine/stopwatch.h"

struct pool_worker {
    unsigned cpu;
    void *data;
};

struct pool_job {
    timed_code *code;
    void (*prepare)(void *data); // on the member's own CPU, before anything is timed; may be NULL
    uint64_t iterations;         // of each member in each round
    unsigned rounds;             // after one to warm up
    const struct pool_worker *members; // the first is the caller, which must be on its CPU
    size_t member_count;
};

// The best round, from the first start to the last finish. It is noisy if in every round some
// member lost its CPU for a while. False if a member could not be started on its CPU.
bool worker_pool_time(const struct pool_job *job, struct timing *timing);
