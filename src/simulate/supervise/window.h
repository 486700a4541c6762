// Simulates a stopped process for a while, from wherever its threads stand.
#pragma once

#include "simulate/supervise/supervisor.h"

struct sim_window {
    const struct models_plan *plan;
    struct spaces *spaces; // owns the origins of the instructions in the results
    struct sim_client client;
    // In nanoseconds. First the last level fills, without the slow locality model, for at most so
    // long. Half of what that leaves goes to counting.
    uint64_t fill_time;
    uint64_t warm_time;  // the models run, and nothing is counted
    uint64_t count_time; // that follows
    double stretch;      // each may last up to so many times as long, to get that much CPU time

    // May be NULL. Set before counting: whether the last level had filled, as a real one would
    // have.
    bool *is_filled;
};

// The caller has seized the threads and stopped them, outside any system call or on the way out of
// one. Others of the process do not run. A thread that comes to a system call stops before it,
// unless the client answers otherwise, so the process reaches the outside world only through shared
// mappings. payoff's own calls are made in it, though: memfd_create, mmap, mprotect, madvise,
// munmap, close, gettid and tkill.
//
// Each thread gives its results once. Afterwards those that have not died are stopped again,
// between two of the program's instructions, and are to be resumed without a signal.
MUST_CHECK struct error *sim_window_run(const struct sim_window *window, pid_t pid,
                                        const struct pid_vec *tids);
