// Where a run's cycles go: in the whole program, in each function and in any loop. It reads what
// replay measured or, in a simulated run, puts a price on the counts.
//
// All time here is time in user mode, and a function's is its own, without its callees'. What is
// not known is NAN or NULL. Strings belong to the run, or are constant.
#pragma once

#include "analyze/place.h"

enum why_part {
    WHY_MEMORY,   // waiting for data
    WHY_BRANCHES, // recovering from mispredictions
    WHY_FETCH,    // waiting for code
    WHY_CORE,     // the instructions themselves
    WHY_PART_COUNT,
};

#define why_part_foreach(part) for (enum why_part part = 0; part < WHY_PART_COUNT; part++)

struct why_split {
    enum basis basis;             // BASIS_MEASURED, BASIS_SIMULATED, or BASIS_NONE if unknown
    double parts[WHY_PART_COUNT]; // they add up to 1
    double error;                 // the largest standard error of the parts
};

// An access or branch at which time is lost. Its basis is that of the split. A misprediction is
// paid for where the branch leads, so a branch may be a site of its caller or callee too.
struct why_site {
    enum why_part part; // WHY_MEMORY or WHY_BRANCHES
    uint32_t frame;
    uint32_t datum;   // what an access touches; 0 if that is not known
    double share;     // of the time of the function or loop
    double miss_rate; // of its executions, those that missed L2 or, simulated, were mispredicted
    double latency;   // nanoseconds for an access that missed
};

VEC_TYPE(why_sites, struct why_site);

// What a change to the accesses would save. Always timed.
struct why_gain {
    uint32_t frame; // the access, or the costliest of its loop; 0 if no such change was timed
    double share;   // of the time of the function or loop
    double error;   // the standard error of that
    bool is_bound;  // the address is known too late for a real prefetch, as in a pointer chase
};

// A function, or a loop in one.
struct why_code {
    uint32_t function;
    double seconds; // NAN in a simulated run
    double share;   // of the run's user time
    struct why_split split;
    const char *problem; // unless the split is measured, why not: words that follow "because"
    bool is_apportioned; // it was timed with other code, and given its share of what they lost
    bool is_pooled;      // it has no split, but is a part of the pool
    uint32_t windows;    // in which the function was timed
    double contention;   // the share of its time, within `memory`, that other threads cause

    // In a loop that is not nearly all of its function, these are not known.
    double ipc;             // instructions a cycle
    double core_ipc;        // with only the core to wait for
    const char *core_limit; // RUN_CORE_

    struct why_sites sites;   // costliest first
    struct why_gain prefetch; // of the one access that gains most by never waiting
    struct why_gain l2;       // of the one loop that gains most by having all its data in L2
};

VEC_TYPE(why_choice, const struct why_code *);

// Time that was not measured, for one reason.
struct why_gap {
    const char *problem;
    double share;      // of the run's user time
    uint32_t function; // that has most of it
    uint32_t function_count;
};

// The functions that had too few windows each, and were measured together.
struct why_pool {
    double share; // of the run's user time
    uint32_t function_count;
    struct why_split split;
};

struct why {
    const struct run *run;
    double seconds;
    double covered;         // the share of the time that was measured; NAN if none was sampled
    struct why_split split; // of that or, if there is none, of what was simulated
    const char *problem;    // if nothing was measured, the chief reason
    bool was_attempted;     // the run has replay's rows, though they may all be failures
    struct why_pool pool;
    VEC(struct why_code) functions; // costliest first
    VEC(struct why_gap) gaps;       // largest first; with `covered`, they add up to 1

    // The rest is private.
    uint32_t *positions;  // by function id: one more than its place in `functions`, or 0
    double *frame_shares; // by frame id: of the run's user time
    VEC(struct why_timed_gain) gains;
};

void why_init(struct why *why, const struct run *run);
void why_deinit(struct why *why);

// NULL if the function spent no time in user mode.
const struct why_code *why_of_function(const struct why *why, uint32_t function);

// A loop without the loops within it or, for loop 0, the part of the function that is in none. What
// the function loses at known instructions is charged to where they are, and the rest goes by time;
// the split's error allows for that.
void why_of_loop(const struct why *why, uint32_t function, uint32_t loop, struct why_code *code);
void why_code_deinit(struct why_code *code);

// All functions, costliest first. With a name that someone typed, those that have it or, if none
// does, those that have it inlined.
MUST_CHECK struct error *why_choose(const struct why *why, const char *name,
                                    struct why_choice *chosen);

// Where to show a site: in the user's own code, if it was inlined into that.
struct place why_place(const struct run *run, uint32_t frame);

// "grid (field energy)", for the caller to free. NULL if the datum has no name.
char *why_name_data(const struct run *run, uint32_t id);

// Whether it was timed, and stands clear of its own noise.
bool why_gain_is_clear(const struct why_gain *gain);

// How many times as fast the run's user time would be if `code` lost `share` of its own.
double why_speedup(const struct why_code *code, double share);

// "memory", "branches", "fetch" or "core".
const char *why_part_name(enum why_part part);
