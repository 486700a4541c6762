// Decides, while a recording goes on, when a snapshot is worth its cost, and keeps those taken.
// All calls come from the sampler's thread.
#pragma once

#include "collect/sample/sampler.h"
#include "collect/snapshot/snapshot.h"
#include "run/rows.h"

struct keeper;

// All three are borrowed. It listens to the feed, and has the watch wake the sampler for it.
struct keeper *keeper_create(struct watch *watch, struct sampler *sampler, struct feed *feed);
void keeper_destroy(struct keeper *keeper);

// Call it whenever the sampler has given way.
void keeper_attend(struct keeper *keeper);

// Posts notes on what was missed and what it cost. Call it before the feed is closed.
void keeper_finish(struct keeper *keeper);

// They live as long as the keeper.
const struct snapshot_list *keeper_snapshots(const struct keeper *keeper);

// Takes the pauses out of a concluded recording's times, and states them.
void keeper_discount(const struct keeper *keeper, struct run_recording *recording);
