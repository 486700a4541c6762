// Decides, while a recording goes on, when a snapshot is worth its cost, and keeps those taken.
// All calls come from the sampler's thread.
#pragma once

#include "record/sampler.h"
#include "run/rows.h"
#include "snapshot/snapshot.h"

struct snapshot_scheduler;

// The first three are borrowed. It listens to the feed, and has the watch wake the sampler for it.
struct snapshot_scheduler *scheduler_create(struct watch *watch, struct sampler *sampler,
                                            struct feed *feed, bool allows_long_pause);
void scheduler_destroy(struct snapshot_scheduler *scheduler);

// Call it whenever the sampler has given way.
void scheduler_attend(struct snapshot_scheduler *scheduler);

// Posts notes on what was missed and what it cost. Call it before the feed is closed.
void scheduler_finish(struct snapshot_scheduler *scheduler);

// They live as long as the scheduler.
const struct snapshot_list *scheduler_snapshots(const struct snapshot_scheduler *scheduler);

// Takes the pauses out of a concluded recording's times, and states them.
void scheduler_discount(const struct snapshot_scheduler *scheduler,
                        struct run_recording *recording);
