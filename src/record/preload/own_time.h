// Keeps the preloaded library out of the profile: its time is payoff's, not the program's.
#pragma once

#include "catalog/maps/unwind.h"
#include "record/feed.h"
#include "run/writer.h"

// A zeroed one is ready to use.
struct own_time {
    uint64_t library_time;
    uint64_t program_time;
    struct frame_vec frames;
};

void own_time_deinit(struct own_time *own);

// False for a sample that was taken in the library. From any other, it removes the library's
// frames; those that are left are valid until the next call.
bool own_time_filter(struct own_time *own, struct raw_sample *sample);

// Says how much was left out, if that is enough to matter.
void own_time_conclude(const struct own_time *own, struct run_writer *writer);
