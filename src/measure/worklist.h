// Which loops of a run are worth an experiment, and in which snapshot each is soonest found.
#pragma once

#include "run/run.h"
#include "snapshot/snapshot.h"

struct worklist_item {
    uint32_t loop;
    double share;                    // of the run's samples
    double local_share;              // of its thread's time, while the program is at work on it
    const struct snapshot *snapshot; // NULL if it did not run after any was taken
    uint64_t wait;                   // from the snapshot to the loop's next sample
};

VEC_TYPE(worklist, struct worklist_item);

// The hottest comes first. With `functions`, all the sampled loops of those, and no others.
MUST_CHECK struct error *worklist_make(const struct run *run, const struct snapshot_list *snapshots,
                                       const struct string_vec *functions,
                                       struct worklist *worklist);

// The least time that it takes to get a trial ready for timing, and as far as the loop.
uint64_t worklist_opening_time(const struct worklist_item *item);
