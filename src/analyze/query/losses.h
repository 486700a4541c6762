// Replay's split as figures of a query: the seconds of a row that go to memory, and so on.
//
// Replay measures whole functions. So a query has these only if its rows are whole functions, or
// sums of them.
#pragma once

#include "analyze/why/why.h"

// Sums that follow the metrics' in a row. The first four are those of enum why_part.
enum loss_slot {
    LOSS_REPLAYED = WHY_PART_COUNT, // the time for which the four speak
    LOSS_IPC_TIME,                  // the time in which instructions a cycle are known
    LOSS_IPC,                       // that, times those
    LOSS_SLOT_COUNT,
};

// Adds the slots' shares of a cost to `sums`, if it is time in a function that was measured.
void losses_add(const struct why *why, uint32_t time_metric, const struct run_total *cost,
                int64_t sums[LOSS_SLOT_COUNT]);
