// What the parts of a thread study share while it is made. The samples are scanned twice: first to
// learn how busy each slice of time was, then to judge each cost by the slice that it lies in.
#pragma once

#include "analyze/threads/study.h"

// One recording's threads in one slice.
struct moment {
    float work;
    float loose_work; // outside OpenMP regions, or queued for that

    float queued;
    float mpi;
    float io;
};

// A cost, or the part of it that lies in one slice.
struct piece {
    const struct run_sample *sample;
    const struct activity *activity;
    uint32_t thread;
    uint32_t process;
    uint32_t recording;
    uint32_t frame; // the user's; may be 0
    uint32_t slice;
    double time;
};

// Sums of time under a pair of ids.
struct pair {
    uint32_t first;
    uint32_t second;
};

MAP_TYPE(pair_sums, struct pair, double);

static inline void pair_sums_add(struct pair_sums *sums, uint32_t first, uint32_t second,
                                 double time)
{
    *pair_sums_get(sums, (struct pair){ first, second }, NULL) += time;
}

struct thread_scan {
    struct thread_study *study;
    struct slices slices;
    struct moment *moments; // by recording and slice
};

static inline struct moment *scan_moment(const struct thread_scan *scan, uint32_t recording,
                                         size_t slice)
{
    return &scan->moments[recording * scan->slices.count + slice];
}

// Each part gets every piece of both scans, if it has a function for that one. `finish` adds its
// results to the study, and frees its state.
struct scan_part {
    size_t state_size; // zeroed at first
    void (*learn)(void *state, const struct thread_scan *scan, const struct piece *piece);
    void (*judge)(void *state, const struct thread_scan *scan, const struct piece *piece);
    void (*finish)(void *state, const struct thread_scan *scan);
};

extern const struct scan_part lock_scan;
extern const struct scan_part team_scan;
extern const struct scan_part mpi_scan;
