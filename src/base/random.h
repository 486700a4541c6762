// A small, seeded source of random numbers: the same seed gives the same sequence everywhere.
#pragma once

#include "base/macros.h"

struct random {
    uint64_t state; // any seed will do
};

uint64_t random_next(struct random *random);

// From 0 to `bound` - 1.
uint64_t random_below(struct random *random, uint64_t bound);
