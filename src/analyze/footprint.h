// How much data a loop goes over, estimated from the addresses in its samples. It is all that the
// loop touches in the run, so it overstates what a blocked algorithm needs at any one time.
#pragma once

#include "run/run.h"

// What one instruction of one thread went over, in one stretch of its samples after another.
struct stretches {
    struct u64_vec lines; // of the one that is not yet whole
    struct u64_vec bytes;
};

MAP_TYPE(footprint_lines, uint64_t, struct u64_vec);       // by loop and thread
MAP_TYPE(footprint_stretches, uint64_t, struct stretches); // by frame and thread

// Zeroed, it is ready to use. The first question scans the run's samples.
struct footprints {
    struct footprint_lines lines;
    struct footprint_stretches stretches;
    bool is_scanned;
};

void footprints_deinit(struct footprints *footprints);

// Bytes, for the thread with the most samples there. NAN if too few of them have an address.
double footprints_of_loop(struct footprints *footprints, const struct run *run, uint32_t loop);

// Whether an access of the loop's spends a good part of the run on data of at most `cache_bytes`,
// and another on far more. A timing at one moment then says nothing of the other part.
bool footprints_vary(struct footprints *footprints, const struct run *run, uint32_t loop,
                     double cache_bytes);

// A footprint from the numbers of sampled cache lines, which it sorts.
double footprint_of_lines(struct u64_vec *lines);
