// Times altered copies of a run's hot loops in its snapshots: see docs/how-it-works.md.
#pragma once

#include "run/run.h"
#include "run/writer.h"
#include "snapshot/snapshot.h"

struct experiment_options {
    struct string_vec functions; // whose loops to take, in place of the hottest
    struct string_vec variants;  // to add to the usual ones
};

// Call it before the program is run.
MUST_CHECK struct error *experiments_check(const struct experiment_options *options);

// `run` is the writer's file as committed. What goes wrong becomes a note, or a row's problem.
void experiments_run(struct run_writer *writer, const struct run *run,
                     const struct snapshot_list *snapshots,
                     const struct experiment_options *options, uint64_t deadline);
