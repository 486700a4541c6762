// What a sample says if it was taken on an event, not on the timer.
#pragma once

#include "base/macros.h"

struct sample_event {
    const char *name;   // of its metric
    uint64_t period;    // the count that most of its samples stand for; 0 if there is none
    unsigned precision; // the precise_ip that the kernel granted
    bool is_time;       // it counts nanoseconds
    bool is_timer;      // it is a clock of CPU time, so its metric is named `time`
    bool has_callers;

    // The share of the time for which it had a counter. Give it when recording ends: if it is
    // between 0 and 1, all the event's counts are divided by it.
    double counted_share;
};

// How a sample's address is related to the instruction that caused it.
enum sample_skid {
    SAMPLE_AFTER,   // it is the next one's, as for the timer, so payoff steps back
    SAMPLE_EXACT,   // it is that instruction's
    SAMPLE_SKIDDED, // it is some way further on, and no one can say how far
};

// The memory access that the hardware or the kernel reported. What it did not report is 0.
struct sample_access {
    uint64_t address;
    uint64_t latency; // in cycles
    uint64_t source;  // a union perf_mem_data_src
};
