// Whether the addresses that a loop was seen to touch would make a change of its order wrong.
//
// Only memory is looked at, and only the loop's own accesses in the stretches that were logged. So
// a hazard that is seen is certain, and one that is not may still be there for other input.
#pragma once

#include "measure/variants/access_log.h"

// Each fills in all of the row but the loop, and returns false if too little was seen to tell.

// One iteration stores to bytes that another of the same instance loads or stores. A variable that
// stays in one place, such as a sum, does not count against itself.
bool hazard_find_overlap(const struct access_log *log, struct run_hazard *row);

// An instance depends on an iteration of an earlier instance that is further on than its own, so
// swapping the loop with its parent would reverse the two.
bool hazard_find_swap(const struct access_log *log, struct run_hazard *row);
