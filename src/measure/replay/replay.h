// Measures where the cycles of any compiled code go, with no counters: docs/how-it-works.md.
//
// A window is a few microseconds of the program. It is timed as it comes, with its data fetched
// beforehand, and after it has been undone and repeated until the branch predictor knows it. The
// differences are the costs of memory and of mispredictions. All of it happens in trials.
#pragma once

#include "catalog/catalog.h"
#include "run/run.h"
#include "snapshot/snapshot.h"

struct replay_budget {
    uint64_t goal;     // when it plans to be done
    uint64_t deadline; // a flat profile, or a program that takes long to copy, may need until then
};

// Adds a row for each function that `run` has user time in, even if there is no snapshot or no
// time.
void replay_run(struct run_writer *writer, struct catalog *catalog, const struct run *run,
                const struct snapshot_list *snapshots, struct replay_budget budget);
