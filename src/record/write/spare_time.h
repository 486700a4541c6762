// Tells when work that can wait would take no CPU from the program.
//
// A thread that loses its CPU changes how the others run: with its rivals away, the holder of a
// contended lock is many times as fast. So such work is done while one of payoff's CPUs is idle,
// and otherwise in a hundredth of the time, so that a long run that is killed has had its share.
// For one thread's use.
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

struct spare_time {
    cpu_set_t cpus;
    uint64_t start_time;
    uint64_t look_time;
    uint64_t idle;     // of those CPUs together, at the last look
    bool is_idle;      // one of them was, as good as, up to that look
    uint64_t cpu_time; // the thread's, at that look
    uint64_t taken;    // by work while none was idle
};

void spare_time_init(struct spare_time *spare);

// The time until which the thread may work, or 0 if it may not now. Ask about ten times a second.
uint64_t spare_time_begin(struct spare_time *spare);
void spare_time_end(struct spare_time *spare);
