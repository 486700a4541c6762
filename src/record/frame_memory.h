// The last deep stack of each thread. With one at each end of the feed, only the frames that have
// changed need pass through it. A zeroed memory is empty and ready to use.
#pragma once

#include "base/map.h"
#include "record/feed.h"

// The frames lie at the end of the room, so that the outer ones never move.
struct remembered_stack {
    struct raw_frame *room;
    size_t capacity;
    size_t depth;
};

MAP_TYPE(remembered_stacks, pid_t, struct remembered_stack);

struct frame_memory {
    struct remembered_stacks by_thread;
};

void frame_memory_deinit(struct frame_memory *memory);
void frame_memory_forget(struct frame_memory *memory, pid_t tid);

// How many of the sample's outermost frames its thread's remembered stack has too.
size_t frame_memory_count_shared(const struct frame_memory *memory,
                                 const struct raw_sample *sample);

// Remembers a sample's stack, whose `shared` outermost frames are kept, not read.
// Gives the whole stack, which is valid until the next call.
const struct raw_frame *frame_memory_update(struct frame_memory *memory,
                                            const struct raw_sample *sample, size_t shared);
