// Burns a known amount of CPU time, whatever the speed of the machine and however busy it is.
#pragma once

#include <time.h>

// Keeps a function as a frame of its own, under its own name.
#ifdef __clang__
#define KEEP __attribute__((noinline, disable_tail_calls))
#else
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline double thread_seconds(void)
{
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

// All but a trace of the time is spent in the caller's own code. The thread's own clock is seldom
// read, since that is a system call at which a busy scheduler takes the CPU away.
static inline __attribute__((always_inline)) void spin(double seconds)
{
    double end = thread_seconds() + seconds;
    double left = seconds;
    while (left > 0) {
        double earliest_end = seconds_on(CLOCK_MONOTONIC) + left;
        do {
            for (int i = 0; i < 500000; i++)
                __asm__ volatile("");
        } while (seconds_on(CLOCK_MONOTONIC) < earliest_end);
        left = end - thread_seconds();
    }
}
