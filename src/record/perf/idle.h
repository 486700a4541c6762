// Posts each CPU's idle time, from the kernel's own count. Samples would miss it where a CPU sleeps
// deeply, and in a container could not tell it from the work of processes outside.
// A zeroed one is paused and ready to use.
#pragma once

#include "base/map.h"
#include "record/feed.h"

MAP_TYPE(idle_times, int, uint64_t);

struct idle {
    bool is_collecting;
    uint64_t next_poll_time;
    struct idle_times times; // by CPU, at the last reading
};

void idle_deinit(struct idle *idle);
void idle_set_collecting(struct idle *idle, struct feed *feed, bool is_on);

// Call it often: it acts about ten times a second.
void idle_poll(struct idle *idle, struct feed *feed, uint64_t now);
