// Finds out how much of a random path this processor's branch predictor learns by repeating it.
#pragma once

#include "base/macros.h"

// With fewer than this in a window, the window's own ends would count for too much.
#define PREDICTOR_LEAST_CAPACITY 32

struct predictor_profile {
    uint32_t capacity; // the mispredictions that a window may have and still be learnt
    double penalty;    // of one, in ticks of the TSC
};

// Gives the ticks that `count` branches take, each of which is taken if its byte is not 0.
typedef double branch_timer(const uint8_t *outcomes, uint32_t count);

double predictor_time_branches(const uint8_t *outcomes, uint32_t count);

// Takes a few milliseconds.
struct predictor_profile predictor_measure(branch_timer *time_branches);

static inline bool predictor_learns_enough(struct predictor_profile profile)
{
    return profile.capacity >= PREDICTOR_LEAST_CAPACITY;
}
