// The roofline model of a run: what its machine can do, and where its loops and regions stand.
//
// Roofs are measured. A loop's flops and bytes for one iteration are simulated, and its number of
// iterations is its sampled time over the time that one took in a snapshot. What is not known is
// NAN. docs/how-it-works.md has the method.
#pragma once

#include "analyze/place.h"
#include "machine/profile.h"

// L1, L2, L3 and memory.
#define ROOFLINE_LEVELS 4

struct roof {
    unsigned level;         // as in machine/profile.h; 0 for a roof of arithmetic
    unsigned vector_bytes;  // element_bytes for scalar code
    unsigned element_bytes; // 0 for a level of memory
    unsigned cores;
    double value; // GFLOP/s, or GB/s with write-allocate and write-back
    bool is_widest;
    bool is_noisy;
};

struct roofline_traffic {
    unsigned level;
    double bytes;
    double intensity;   // infinite where no byte moves
    double roof_gflops; // that this level would allow
};

struct roofline_point {
    uint32_t loop; // or 0 for a region
    uint32_t region;
    struct place place;
    double time;     // CPU seconds that the figures are for
    double share;    // of the run's time
    double coverage; // of the region's time; 1 for a loop
    unsigned threads;
    unsigned element_bytes; // of most of its flops

    double flops; // in the whole run
    double gflops;
    struct roofline_traffic levels[ROOFLINE_LEVELS];
    unsigned busiest; // the position of the level that is nearest to its roof
    double roof_gflops;
    bool is_compute_bound; // that roof is one of arithmetic
};

struct roofline {
    const struct run *run;
    VEC(struct roof) roofs;            // for one core, and for as many as any point has threads
    VEC(struct roofline_point) points; // loops, then regions; the costliest first
};

// Fails if the run has no time. Deinitialise the roofline even then.
MUST_CHECK struct error *roofline_init(struct roofline *roofline, const struct run *run,
                                       struct strset *notes);
void roofline_deinit(struct roofline *roofline);

// "L2", "double 256-bit" or "single scalar". The caller frees these.
char *roof_name(const struct roof *roof);
char *roofline_point_name(const struct roofline *roofline, const struct roofline_point *point);

// "arithmetic" or a level; NULL if a roof is missing.
const char *roofline_point_limit(const struct roofline_point *point);
