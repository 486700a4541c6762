// Cuts a run's elapsed time into equal slices, and deals its samples out to them. The ranks of a
// job are lined up by their clocks; other files all start at 0. Times are seconds.
#pragma once

#include "run/run.h"

struct slices {
    const struct run *run;
    size_t count;
    double length;       // of each
    int64_t first_start; // since 1970, of the job's earliest rank
};

// At most `most` slices, none shorter than `least_length`, and at least one.
struct slices slices_of(const struct run *run, size_t most, double least_length);

struct lifetime {
    double began;
    double ended;
};

// From the start of the first slice. Where an end is not known, it is that of the recording.
struct lifetime slices_lifetime(const struct slices *slices, uint32_t thread);

// Calls `visit` with each part of a thread's time, on a CPU or off it, that lies in one slice.
typedef void slice_visitor(void *context, const struct run_sample *sample, size_t slice,
                           double seconds);
MUST_CHECK struct error *slices_scan(const struct slices *slices, slice_visitor *visit,
                                     void *context);
