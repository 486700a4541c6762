// Times code in core cycles, without counters.
//
// The core's clock changes from one millisecond to the next, so each round of the code is timed
// between two readings of it, made with a chain of dependent multiplies. A round counts only if the
// two agree. Interrupts and neighbours can only slow code down, so the result is taken from the
// best rounds, and it is noisy unless several of those agree. Pin the thread first. Thread-safe.
#pragma once

#include "base/macros.h"

// Does its work `iterations` times, which is at least once.
typedef void timed_code(uint64_t iterations, void *data);

// A field left at 0 takes its default.
struct stopwatch_plan {
    uint64_t round_ns; // how long a round should last: 40 us
    unsigned rounds;   // how many to time, and up to four times as many while they disagree: 12
    double tolerance;  // how far apart the best rounds may be: 0.02
};

struct timing {
    double cycles; // for one iteration
    double ns;     // likewise; the best rounds by the wall clock, which need not be the same ones
    double spread; // between the best rounds, as a fraction
    bool is_noisy; // show it with a warning or measure again; never cache it
};

// `plan` may be NULL.
struct timing stopwatch_measure(timed_code *code, void *data, const struct stopwatch_plan *plan);

// The core's clock at this moment, in cycles a nanosecond. Takes about 5 us; an interrupt in that
// time makes it read low.
double stopwatch_ghz(void);
