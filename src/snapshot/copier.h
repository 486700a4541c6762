// Moves a fork's memory into a snapshot's copy, in steps of a few milliseconds.
//
// As the fork gives up each page, the original has it to itself again, and the proxy takes the
// fault that makes it writable. So the original keeps the very pages that it had, and huge ones
// that it split meanwhile are rebuilt.
#pragma once

#include "snapshot/segments.h"

// Set the first five fields, and zero the rest.
struct copier {
    struct snapshot *snapshot;
    struct injector *fork;
    struct injector *proxy; // unready once the original has ended
    const struct segment_vec *segments;
    uint64_t spare; // memory of the fork's for answers to calls

    struct region_list regions; // of the fork
    uint8_t *buffer;
    size_t finished; // segments

    // Of the present segment.
    bool has_begun;
    struct address_range left;  // to copy
    struct address_range saved; // all that is to be copied
    struct address_range dirty;
    uint64_t unfound; // anonymous pages
    uint64_t searched_in_vain;
};

void copier_deinit(struct copier *copier);

static inline bool copier_is_done(const struct copier *copier)
{
    return copier->finished == copier->segments->count;
}

// Fills in the snapshot's `files`, `written` and `huge_ranges` as it goes.
MUST_CHECK struct error *copier_step(struct copier *copier);
