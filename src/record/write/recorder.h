// Turns what a sampler posts into rows of the run file, and commits them twice a second.
// It does the slow work, naming code and writing, so it has a thread of its own.
#pragma once

#include "catalog/catalog.h"
#include "record/feed.h"

struct recorder;

// With a `rate` of 0 there is no timer: the run has only the metrics of its events.
struct recorder_options {
    struct run_recording recording; // as far as it is known at the start; strings are borrowed
    uint64_t start_time;            // on the samples' clock
    const struct catalog_options *catalog;
    struct marks *marks;     // those that the feed uses, or NULL
    struct preload *preload; // NULL for a recording that was made elsewhere
};

// Starts the thread. The writer is the recorder's alone until recorder_finish().
MUST_CHECK struct error *recorder_start(struct run_writer *writer, struct feed *feed,
                                        const struct recorder_options *options,
                                        struct recorder **result);

// Makes the catalog the caller's, to use once the recorder has finished, and to destroy.
struct catalog *recorder_give_catalog(struct recorder *recorder);

// Closes the feed, waits until all of it is recorded, and destroys the recorder. `recording` is
// stored, with the recorder's own counts of what was lost.
void recorder_finish(struct recorder *recorder, struct run_recording recording);
