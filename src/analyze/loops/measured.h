// What the experiments found of a loop, as a run file has it: see docs/understanding.md.
#pragma once

#include "run/recipe.h"
#include "run/run.h"

// Of several files' experiments on one loop, the first that worked counts.
struct measured_loop {
    const struct run_experiment *experiment; // NULL if none was tried
    VEC(const struct run_variant *) variants;
    VEC(const struct run_access_group *) groups;
    double memory_share; // of its time, as the advice has diagnosed it; or else NAN
};

struct measured_loop measured_loop_of(const struct run *run, uint32_t id);
void measured_loop_deinit(struct measured_loop *loop);

// For one iteration. NAN if the loop was not timed.
double measured_cycles(const struct measured_loop *loop);

// NULL unless that variant was timed. `changes` are a recipe's, as in WITH(UNIT) | WITH(NO_RECUR).
const struct run_variant *measured_recipe(const struct measured_loop *loop, struct recipe recipe);
const struct run_variant *measured_variant(const struct measured_loop *loop, unsigned changes);

// NAN unless it was timed, and with nothing of it left undone.
double measured_ratio(const struct measured_loop *loop, unsigned changes);

// The bytes of the cache lines that a group goes over: at least these, if it was not seen whole.
double access_group_size(const struct run_access_group *group);

// The bytes of the lines that it brings in for each iteration, if none is there already.
double access_group_traffic(const struct run_access_group *group);

enum limiting_side {
    SIDE_UNKNOWN,
    SIDE_CORE,
    SIDE_MEMORY,
    SIDE_BOTH,
};

struct verdict {
    enum limiting_side side;
    bool overlaps_badly; // the loop takes longer than either side does alone
    double most_gain;    // from fixing the slower side only; may be NAN
};

struct verdict measured_verdict(const struct measured_loop *loop);

// "core", "memory" or "both"; NULL if unknown.
const char *limiting_side_name(enum limiting_side side);
