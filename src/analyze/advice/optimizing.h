// What code that was built without optimisation would take with it.
#pragma once

#include "analyze/loops/evidence.h"

MAP_TYPE(optimized_ratio_map, uint64_t, double);

struct optimizing {
    struct optimized_ratio_map loops;  // those that the loop model can take, by id
    struct optimized_ratio_map frames; // the rest, as they are asked for
};

// Must come before the code's time is marked as explained.
void optimizing_init(struct optimizing *optimizing, struct evidence *evidence);
void optimizing_deinit(struct optimizing *optimizing);

// The part of a cost row's time that would be left; NAN if its code was not stored.
double optimizing_ratio(struct optimizing *optimizing, struct evidence *evidence,
                        const struct cost_row *cost_row);
