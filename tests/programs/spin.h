// Burns a known amount of CPU time, whatever the speed of the machine and however busy it is.
#pragma once

#include <time.h>

// Keeps a function as a frame of its own, under its own name.
#ifdef __clang__
#define KEEP __attribute__((noinline, disable_tail_calls))
#else
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// All but a trace of the time is spent in the caller's own code.
static inline __attribute__((always_inline)) void spin(double seconds)
{
    double end = thread_seconds() + seconds;
    while (thread_seconds() < end) {
        for (int i = 0; i < 500000; i++)
            __asm__ volatile("");
    }
}
