// What the files of this folder share.
#pragma once

#include "analyze/why/why.h"

// A gain, and which change it is of.
struct why_timed_gain {
    struct why_gain gain;
    bool is_l2;
    double weight; // the function's time in the files that timed it
};

// A weighted mean of splits. Zeroed, it is ready to use.
struct split_sum {
    double weight;
    double parts[WHY_PART_COUNT];
    double variance;
};

void split_sum_add(struct split_sum *sum, const double parts[WHY_PART_COUNT], double error,
                   double weight);

// An unknown split if nothing was added.
struct why_split split_sum_mean(const struct split_sum *sum, enum basis basis);

// A function of which nothing is known yet.
struct why_code why_code_unknown(uint32_t function);

// The function's entry, added if it is new. Adding moves the others.
struct why_code *why_enter(struct why *why, uint32_t function);

// Keeps the gain in `code` if it is the best of its kind so far.
void why_offer_gain(struct why_code *code, struct why_gain gain, bool is_l2);

// The readers, one for each kind of run. They leave the sorting to their caller.
void why_read_replays(struct why *why);
void why_price_counts(struct why *why);
