// What the compiled files say: which sources hold the hot code, and whether two builds differ.
#pragma once

#include "try/variant.h"

// A function of the user's program, and its share of the run's time.
struct hot_function {
    const char *name;
    double share;
};

VEC_TYPE(hot_function_vec, struct hot_function);

// Sets `is_hot`, from the hottest functions first. Leaves it NULL, which means all sources, if they
// cannot be found, or are many and all are quick to compile.
void project_find_hot_steps(struct project *project, const struct hot_function_vec *functions);

// Of the code and data in a variant's products, whatever their debug information.
uint64_t variant_digest(const struct project *project, struct variant *variant);
