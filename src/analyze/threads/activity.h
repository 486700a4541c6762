// What each context's thread was doing, as far as other threads are concerned. The kernel sees a
// thread that spins as busy, and all waits on a futex as alike; the stack tells them apart.
#pragma once

#include "run/run.h"
#include "run/states.h"

enum role {
    ROLE_WORK,    // on a CPU, for the program's own ends
    ROLE_QUEUED,  // wanting a CPU
    ROLE_MUTEX,   // waiting for a lock that another thread holds, or passing one on
    ROLE_IDLE,    // waiting for work or for another thread: a join, a condition, a barrier
    ROLE_OPENMP,  // in that runtime: starting a region, or waiting at or after its end
    ROLE_MPI,     // in a call of that library
    ROLE_OUTSIDE, // waiting for input, output or the clock
    ROLE_COUNT,
};

struct activity {
    enum thread_state state; // STATE_LOCK where it spins
    enum role role;
    bool spins;         // it waits, but on a CPU
    bool is_in_openmp;  // that runtime is on its stack
    uint32_t own_stack; // the innermost frame that is the user's; may be 0
    uint32_t region;    // the frame that opened the OpenMP region around it, or 0
    uint32_t start;     // the function that its thread was started with, or 0 for a first thread
    const char *call;   // the function that it waits in, if its role comes from one
};

// By context. The caller frees the array.
struct activity *activities_of(const struct run *run);

// Whether a metric is the time of threads, on a CPU or off it.
bool metric_is_thread_time(const struct run *run, uint32_t metric);
