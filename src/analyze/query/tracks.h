// A run's costs as a sequence of stacks for each thread: what timeline viewers show.
//
// A sample of time spans its own amount and ends near its moment, so the spans of a function add
// up to its time. A sample of an event spans the time since the one before, unless that is
// unusually long. Costs that have no moment are sorted by stack and laid end to end.
#pragma once

#include "analyze/query/tally.h"

// A function, compiled or inlined. Equal names are equal pointers.
struct track_frame {
    const char *name;
    const char *module;
};

MAP_TYPE(track_frame_map, struct track_frame, struct place); // where it was first met

struct span {
    int64_t start; // both in nanoseconds; a count that has no moment takes a microsecond
    int64_t duration;
    int64_t amount;
    uint32_t stack;
};

enum lane {
    LANE_SAMPLES,
    LANE_CLOCKS, // time that a clock showed and no sample did
    LANE_WAITS,
    LANE_TIMELESS,
};

struct track_key {
    uint32_t pid;
    uint32_t tid;
    enum lane lane;
};

struct track {
    uint32_t thread;        // the last row with its ids, or 0
    VEC(struct span) spans; // in order; none overlaps another
};

MAP_TYPE(track_map, struct track_key, struct track);

struct tracks {
    const struct run *run;
    struct track_map all;
    struct track_frame_map frames;
    struct tally_path *paths; // by stack
    struct u32_vec path_items;
};

// Takes the costs of one metric that the tally's filter keeps and, `with_waits`, the time off the
// CPU too. Deinitialise the tracks even after an error.
MUST_CHECK struct error *tracks_init(struct tracks *tracks, struct tally *tally, uint32_t metric,
                                     bool with_waits);
void tracks_deinit(struct tracks *tracks);

// A span's stack as positions in `frames`, root first.
static inline const uint32_t *tracks_path(const struct tracks *tracks, const struct span *span,
                                          size_t *depth)
{
    *depth = tracks->paths[span->stack].count;
    return &tracks->path_items.items[tracks->paths[span->stack].first];
}

// The thread's name and what the lane holds. The caller frees it.
char *tracks_name(const struct tracks *tracks, const struct track_map_entry *track);
