// What the simulator saw each loop do: in all of a `payoff sim`, or in the windows of a
// `payoff run`. A loop's figures are those of its own instructions, apart from inner loops and
// callees. What was not simulated is NAN.
#pragma once

#include "run/run.h"

#define DECILE_COUNT 9

// Fewer misses an iteration than this matter to nothing.
#define NOTABLE_MISSES 0.001

enum loop_rate {
    RATE_INSTRUCTIONS,
    RATE_FLOPS,
    RATE_BYTES_LOADED,
    RATE_BYTES_STORED,
    RATE_ACCESSES,
    RATE_L1_MISSES,
    RATE_L2_MISSES,
    RATE_LL_MISSES,
    RATE_COMPULSORY, // these three are kinds of L1 miss
    RATE_CAPACITY,
    RATE_CONFLICT,
    RATE_MISALIGNED,
    RATE_TLB1_MISSES,
    RATE_TLB2_MISSES,
    RATE_BRANCHES,
    RATE_MISPREDICTIONS,
    RATE_COUNT,
};

struct loop_stride {
    uint64_t address; // of the instruction
    int64_t bytes;    // RUN_UNKNOWN if irregular
};

struct loop_behaviour {
    bool is_estimate;  // from windows
    double iterations; // that were simulated

    double mean_trips;            // NAN if no instance began; it is then above `iterations`
    double deciles[DECILE_COUNT]; // of the iterations in an instance
    double rates[RATE_COUNT];     // for one iteration
    double most_ll_misses;    // known even if the window was too short to tell how many are true
    double write_misses[3];   // the stores' part of those in L1, L2 and the last level
    bool is_single_precision; // for most of its flops
    double line_use;          // the share of the bytes fetched into L1 that were used
    double reuse_distance;    // in bytes; the geometric mean over L1's misses
    VEC(struct loop_stride) strides; // in order of address
};

// By loop.
MAP_TYPE(loop_behaviours, uint32_t, struct loop_behaviour);

// Has an entry for each loop that went round often enough to tell.
void behaviours_init(struct loop_behaviours *behaviours, const struct run *run);
void behaviours_deinit(struct loop_behaviours *behaviours);

// For scripts.
const char *loop_rate_name(enum loop_rate rate);
