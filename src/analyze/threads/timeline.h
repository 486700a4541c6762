// Each thread's states over time. Spinning counts as STATE_LOCK. Times are seconds.
#pragma once

#include "analyze/threads/slices.h"
#include "run/states.h"

struct timeline {
    struct slices slices;
    float *cells; // by thread, slice and state
};

// It takes 32 bytes for each thread and slice. Deinitialise it even after an error.
MUST_CHECK struct error *timeline_init(struct timeline *timeline, const struct run *run,
                                       size_t most_slices);
void timeline_deinit(struct timeline *timeline);

// The time of a thread, given by id, in each of the STATE_COUNT states. Being sampled, it may add
// up to a little more than the slice or to less; it is all 0 where nothing was seen.
static inline float *timeline_cell(const struct timeline *timeline, uint32_t thread, size_t slice)
{
    return &timeline->cells[(thread * timeline->slices.count + slice) * STATE_COUNT];
}

// The state that has most of that time, or STATE_COUNT if the thread has none there.
enum thread_state timeline_main_state(const struct timeline *timeline, uint32_t thread,
                                      size_t slice);
