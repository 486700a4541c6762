// A run as a whole, and the warnings that whoever reads it should have.
#pragma once

#include "run/run.h"

// Times are seconds, summed over the files; NAN where one of them did not measure it.
struct overview {
    const struct run_recording *first;
    size_t file_count;
    size_t rank_count; // of the files; the elapsed time of ranks is the longest
    size_t process_count;
    size_t thread_count;
    bool is_system_wide;
    double elapsed; // while collecting
    double paused_time;
    double user_time;
    double system_time;
    double contended_time; // that other programs and the hypervisor took meanwhile
    double time;           // the CPU time in the run's rows
    double queued_time;    // the most that any one thread waited for a CPU
    double blocked_time;   // for which a run's only thread waited for anything else; or 0
    int64_t samples;
    int64_t lost;
    int64_t throttled;
    double truncated_share; // of the samples
    double kernel_time;     // that only the clocks saw
    double unsampled_time;
    double idle_time; // of CPUs, in a run of the whole system; not part of `time`
};

struct overview overview_of(const struct run *run);

// Whether `payoff PROGRAM` made it, so that no message tells the user to run that again.
bool run_is_main_job(const struct run *run);

// Adds, in whole sentences, each reason to doubt the run or to make it again.
void overview_add_warnings(const struct run *run, struct strset *notes);

// Whether a source file that last changed at `modified` did so after the module was built.
bool is_newer_than_module(const struct run *run, int64_t modified, uint32_t module);
