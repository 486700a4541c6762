// Works out how often a loop was entered and gone round, and how often a function was called, from
// the counts of its instructions and branches.
#pragma once

#include "simulate/results.h"
#include "x86/loops.h"

// One function in one context.
struct counted_function {
    const struct inventory *inventory;
    const struct sim_count_vec *counts; // from sim_results_counts()
    const struct code_origin *origin;
    uint32_t context;
    const struct x86_loops *loops;
};

struct trips {
    uint64_t entries;
    uint64_t iterations;
};

// False if the counts do not tell: the loop has several ways in, or goes round by an indirect jump.
bool trips_of_loop(const struct counted_function *function, uint32_t loop, struct trips *trips);

// How many of a loop's instances had about so many iterations.
struct trip_class {
    uint64_t iterations;
    uint64_t instances;
};

VEC_TYPE(trip_class_vec, struct trip_class);

// Appends nothing unless nearly every instance ended at one branch, which every iteration came to.
// With `began_midway`, an instance that may have begun before the counting is left out.
void trips_classify(const struct counted_function *function, uint32_t loop,
                    const struct sim_streak_vec *streaks, bool began_midway,
                    struct trip_class_vec *classes);

// Tail calls count too. False if the function begins with a loop whose counts do not tell.
bool trips_count_calls(const struct counted_function *function, uint64_t *calls);
