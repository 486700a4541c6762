// A line on standard error that shows how far a slow step has come. It appears only once the step
// has proved slow, and only after progress_enable(). For one thread at a time.
#pragma once

#include "base/macros.h"

struct progress {
    const char *activity;
    uint64_t done;
    uint64_t total; // 0 if unknown
    uint64_t began;
    uint64_t next_drawing;
    bool is_drawn;
};

// Lets progress be shown, if standard error is a terminal.
void progress_enable(void);

// For a thread that works beside the one whose progress is shown.
void progress_mute_thread(void);

struct progress progress_begin(const char *activity, uint64_t total);
void progress_add(struct progress *progress, uint64_t amount);

// Wipes the line.
void progress_end(struct progress *progress);
