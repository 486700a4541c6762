// Turns perf records, in order of time, into posts to the feed.
#pragma once

#include "collect/sample/perf/tasks.h"

struct intake {
    struct perf_tasks tasks; // its parts are owned here
    uint64_t period;         // the CPU time that a sample stands for
    struct frame_vec frames;
    uint64_t lost;
    bool has_new_loss;         // for the caller to clear
    uint64_t claimed_cpu_time; // the sum of the threads' totals
};

struct intake_options {
    uint64_t period;
    bool sees_kernel;
    bool is_system_wide; // no process's live memory is read
};

void intake_init(struct intake *intake, struct feed *feed, struct intake_options options);
void intake_deinit(struct intake *intake);

void intake_take(struct intake *intake, const struct perf_record *record);

// Counts records that were lost without a LOST record to say so.
void intake_count_lost(struct intake *intake, uint64_t lost);
