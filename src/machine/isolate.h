// Runs a measurement in a child process, where a crash or a hang costs only that measurement.
//
// The child is pinned to topology_pick_cpu(), dumps no core, and dies with payoff. It is a fork, so
// the work may read all that the caller can, but must take no lock that another thread may hold.
#pragma once

#include "base/error.h"
#include "base/progress.h"

struct isolated {
    // `results` starts as a copy of the caller's. What was written to it comes back even if the
    // work crashes, so a batch can note how far it got, and be resumed past the culprit.
    void (*work)(void *context, void *results);
    void *context;
    void *results;
    size_t results_size;
    uint64_t time_limit_ns;
    struct progress *progress; // kept alive while waiting; may be NULL
};

// Sets `*ending` to 0 if the work returned, and else to the signal that ended it, which is SIGALRM
// at the time limit. It is an error only if no child could be started.
MUST_CHECK struct error *isolate_run(const struct isolated *job, int *ending);

// Confines the calling thread to one CPU.
bool isolate_pin(unsigned cpu);
