// Cuts a new copy off from all that it shares with the original, while that is still frozen.
#pragma once

#include "snapshot/regions.h"
#include "snapshot/snapshot.h"

// Memory that is shared for writing is copied into the snapshot, up to this much.
#define MOST_SHARED_BYTES (512 * MIB)

// Fills in the snapshot's `inputs`, `maps` and `scratch`. `regions` are the original's.
MUST_CHECK struct error *snapshot_isolate(struct snapshot *snapshot,
                                          const struct region_list *regions);
