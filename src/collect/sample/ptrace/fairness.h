// Whether a stop shows what a thread was doing at the tick.
//
// /proc calls a thread running when it is only queueing for a CPU. Such a thread stands where it
// last woke or yielded, which is mostly a system call, however little time that takes. The
// scheduler's figures for the thread and for the sampler tell the two cases apart.
#pragma once

#include "target/tracer.h"

struct fairness {
    int schedule_fd;     // the sampler's own
    uint64_t queue_time; // the sampler's own, when last read
};

struct tick {
    uint64_t time;
    uint64_t queue_time; // the sampler's own
    bool is_late;        // the sampler had to queue, and so began when some thread gave way
};

// For the calling thread, which also asks the scheduler to wake it promptly.
void fairness_init(struct fairness *fairness);
void fairness_deinit(struct fairness *fairness);

struct tick fairness_begin_tick(struct fairness *fairness, uint64_t now);

// `queued` is how much the thread's queue time grew between the tick and the stop.
bool fairness_allows(struct fairness *fairness, const struct tick *tick,
                     const struct thread_stop *stop, uint64_t queued);
