// The rows that hold what replay measured. run/rows.h gives the conventions.
// What is not known is NAN. Every share is of the function's own time in user mode.
#pragma once

#include "base/macros.h"

// Where a function's cycles go. Each function that was sampled in user mode has one.
struct run_replay {
    uint32_t function;
    int64_t time;        // sampled in it, in user mode
    const char *basis;   // RUN_SPLIT_; NULL if there is no split
    const char *problem; // why the split is not measured, in words that follow "because"
    uint32_t windows;    // good ones in which it ran
    double memory;       // these four add up to 1
    double branches;
    double fetch;
    double core;
    double contention;      // the part of `memory` that other threads cause
    double error;           // the largest standard error of the four
    double ipc;             // instructions a cycle, as the program runs
    double core_ipc;        // with nothing but the core to wait for
    const char *core_limit; // RUN_CORE_
    bool is_apportioned;    // most of its windows ran other functions too
};

// An instruction at which a function loses time.
struct run_replay_site {
    uint32_t frame;
    uint32_t function; // that of the frame, unless a misprediction is paid where the branch leads
    const char *kind;  // RUN_SITE_
    double share;
    uint32_t datum;
    double miss_rate; // of its executions, those that missed L2 or were mispredicted in simulation
    double latency;   // nanoseconds for an access that missed
};

// What a change would save, timed in windows that were given its effect.
struct run_replay_gain {
    uint32_t frame;   // the access; for RUN_GAIN_L2, the costliest of its loop
    const char *kind; // RUN_GAIN_
    double share;
    double error; // the standard error of that
    uint32_t windows;
    bool is_bound; // its address comes from a load that missed just before, as in a pointer chase
};

#define RUN_SPLIT_MEASURED "measured"
#define RUN_SPLIT_SIMULATED "simulated" // the branches are, and so the core is not measured either
#define RUN_SPLIT_POOLED "pooled"       // that of all the functions with too few windows together

#define RUN_CORE_DEPENDENCY "dependency"
#define RUN_CORE_THROUGHPUT "throughput"

#define RUN_SITE_MEMORY "memory"
#define RUN_SITE_BRANCH "branch"

#define RUN_GAIN_PREFETCH "prefetch" // the access never waits
#define RUN_GAIN_L2 "l2"             // all that the loop touches is in L2
