// Why D1 missed: the kind of each miss, how far back its line was last used, how much of each line
// fetched was used, and each access's stride.
#pragma once

#include "runtime/models/reuse.h"
#include "runtime/models/state.h"

// Beyond REUSE_DEPTH lines, distances are estimated from one line in this many.
#define REUSE_SAMPLING 256

#define FIRST_TOUCH_BITS 20
#define FIRST_TOUCH_LINES 512
#define FIRST_TOUCH_RUNS (1u << (FIRST_TOUCH_BITS - 1))

// Which lines the process has ever used: an open hash table of runs of FIRST_TOUCH_LINES.
struct first_touches {
    uint32_t run_count;
    uint32_t slots[1 << FIRST_TOUCH_BITS]; // a run's position, plus 1
    struct line_run {
        uint64_t number;
        uint64_t used[FIRST_TOUCH_LINES / 64];
    } runs[FIRST_TOUCH_RUNS];
};

// A line in the model's own copy of D1.
struct resident {
    uint64_t key;  // the line's number plus 1
    uint64_t used; // bytes
    uint32_t site; // that fetched it
};

struct locality {
    struct reuse_stack near;
    struct reuse_stack far;      // of the sampled lines
    struct resident residents[]; // by set, most recent first
};

// Follows a site's counters. The stride is found by Boyer and Moore's majority vote.
struct stride_vote {
    uint64_t last_address;
    int64_t stride;
    uint64_t lead;    // of that stride in the vote
    uint64_t matches; // since it took the lead
    uint64_t accesses;
};
