// The first estimate of what each function of a window has to do with each of its costs: memory by
// how far away its lines were, branches by simulated mispredictions, fetching by lines of code, and
// the core by instructions and their chains.
#pragma once

#include "measure/replay/costs.h"

// For each cause, they add up to 1 over a window's parts.
struct claim {
    double fractions[CAUSE_COUNT];
    double contention; // goes by accesses
};

VEC_TYPE(claim_vec, struct claim);

// Gives one for each of the window's parts, in place of any that `claims` had.
void claims_make(const struct window *window, struct claim_vec *claims);

// What a claim comes to, as shares of the window's time.
void claim_costs(const struct claim *claim, const struct window_costs *costs,
                 double result[CAUSE_COUNT]);
