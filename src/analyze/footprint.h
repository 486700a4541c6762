// How much data a loop goes over, estimated from the addresses in its samples. It is all that the
// loop touches in the run, so it overstates what a blocked algorithm needs at any one time.
#pragma once

#include "run/run.h"

MAP_TYPE(footprint_lines, uint64_t, struct u64_vec); // by loop and thread

// Zeroed, it is ready to use. The first question scans the run's samples.
struct footprints {
    struct footprint_lines lines;
    bool is_scanned;
};

void footprints_deinit(struct footprints *footprints);

// Bytes, for the thread with the most samples there. NAN if too few of them have an address.
double footprints_of_loop(struct footprints *footprints, const struct run *run, uint32_t loop);

// The same from the numbers of sampled cache lines, which it sorts.
double footprint_of_lines(struct u64_vec *lines);
