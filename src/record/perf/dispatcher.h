// Turns perf records, in order of time, into posts to the feed.
#pragma once

#include "record/perf/tasks.h"

struct dispatcher {
    struct perf_tasks tasks; // its parts are owned here
    uint64_t period;         // the CPU time that a sample stands for
    struct frame_vec frames;
    uint64_t samples;
    uint64_t lost;
    bool has_new_loss;         // for the caller to clear
    uint64_t claimed_cpu_time; // the sum of the threads' totals
};

struct dispatcher_options {
    uint64_t period;
    bool sees_kernel;
    bool is_system_wide;                // no process's live memory is read
    const struct code_archive *archive; // only for records that were made earlier; borrowed
};

void dispatcher_init(struct dispatcher *dispatcher, struct feed *feed,
                     struct dispatcher_options options);
void dispatcher_deinit(struct dispatcher *dispatcher);

void dispatcher_take(struct dispatcher *dispatcher, const struct perf_record *record);

// What a sample stands for, if its event is not the sampler's timer.
struct sample_cause {
    const struct sample_event *event; // without `has_callers`, only the sampled place is taken
    uint64_t count;
    enum sample_skid skid;
    bool has_late_regs; // see record/perf/late_regs.h
};

// Takes such a sample. It is posted even if nothing is known of where it was taken.
void dispatcher_take_event_sample(struct dispatcher *dispatcher, const struct perf_record *record,
                                  const struct sample_cause *cause);

// Counts records that were lost without a LOST record to say so.
void dispatcher_count_lost(struct dispatcher *dispatcher, uint64_t lost);
