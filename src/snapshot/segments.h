// Decides where the copy gets the contents of each of a fork's mappings from.
#pragma once

#include "snapshot/regions.h"
#include "snapshot/snapshot.h"

enum segment_kind {
    SEGMENT_FILE,    // of a file that can be opened again, but for the pages that were written
    SEGMENT_UNNAMED, // of one that cannot, so it is read whole from the fork
    SEGMENT_SHMEM,   // the same, but to read a hole would be to fill it, at the program's expense
    SEGMENT_HUGE,    // anonymous, with huge pages, which the program splits until they are copied
    SEGMENT_ANONYMOUS,
};

struct segment {
    const struct mapping *mapping;
    enum segment_kind kind;
    bool is_code; // some part of its file is executable

    // For SEGMENT_FILE.
    struct stat status;
    bool is_saved;    // the copy gets all of it, and not only what was written
    bool is_unmapped; // from the fork
};

VEC_TYPE(segment_vec, struct segment);

static inline bool segment_is_anonymous(const struct segment *segment)
{
    return segment->kind == SEGMENT_HUGE || segment->kind == SEGMENT_ANONYMOUS;
}

// Lists the snapshot's `maps` in the order to copy them. Unmaps the fork's data files where it has
// no page of its own, since a mapping would keep a lock on the file after the program closed it.
// `regions` are the original's, from a moment ago.
void segments_plan(const struct snapshot *snapshot, struct injector *fork,
                   const struct region_list *regions, struct segment_vec *segments);

// Opens the file of a SEGMENT_FILE for reading. Gives -1 if another has taken its place.
int segment_open(const struct segment *segment, pid_t fork);
