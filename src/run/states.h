// What a thread can be doing. The run file stores these by name.
#pragma once

#include "base/macros.h"

enum thread_state {
    // On a CPU: the metric `time`.
    STATE_USER,
    STATE_SYSTEM,
    STATE_FAULT, // in a page fault; a wait too, if the page must come from a disk
    // Off it: the metric `wait_time`.
    STATE_RUNNABLE, // waiting for a CPU
    STATE_LOCK,     // waiting for another thread
    STATE_IO,
    STATE_SLEEP,
    STATE_UNKNOWN,
    STATE_COUNT,
};

#define RUN_WAIT_TIME "wait_time"

const char *state_name(enum thread_state state);

// STATE_UNKNOWN for NULL, and for any other name.
enum thread_state state_named(const char *name);
