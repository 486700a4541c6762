// How much faster one program is than another, from runs that were made in turns.
//
// Two runs of one round make a pair, which takes out the machine's drift. The estimate is a trimmed
// mean of the pairs' log ratios, so that a few disturbed runs do not move it.
#pragma once

#include "base/vec.h"
#include "run/tries.h"

// Less than this is no change worth making.
#define LEAST_GAIN 1.03

// With a range this narrow, an unclear verdict means a change just short of that.
#define NARROW_ERROR 0.02

struct timing {
    unsigned round;
    double cost;     // seconds, or the inverse of a rate
    double own_cost; // the same without waits for a CPU, or NAN; used where both of a pair have it
    double overhead; // the share of it that may be payoff's doing
};

VEC_TYPE(timing_vec, struct timing);

// With no pairs, or nothing to tell their scatter by, what is not known is NAN.
struct estimate {
    size_t pairs;
    double speedup;
    double error; // half the width of the range, in logarithms
    enum try_verdict verdict;
};

// Counts the rounds from `first_round` on. Timings are in the order of their rounds.
struct estimate estimate_speedup(const struct timing_vec *reference,
                                 const struct timing_vec *timings, unsigned first_round);

double estimate_least(struct estimate estimate);
double estimate_most(struct estimate estimate);
