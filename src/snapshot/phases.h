// Follows which code the samples fall in, to tell when a process has moved on to code that no
// snapshot was taken amid.
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "snapshot/snapshot.h"

#define RECENT_SAMPLES 256

struct recent_sample {
    pid_t pid;
    uint64_t address;
    uint64_t time;
    uint64_t cpu_time;
};

// A small stretch of one process's code.
struct patch {
    uint64_t pid;
    uint64_t number;
};

MAP_TYPE(patch_times, struct patch, uint64_t);

// A zeroed one is ready to use.
struct phases {
    struct recent_sample recent[RECENT_SAMPLES]; // a ring
    size_t sample_count;
    struct patch_times times; // CPU time since the start
    uint64_t total_time;
};

// What one process has been doing lately.
struct phase {
    pid_t pid;
    struct u64_vec addresses; // of its samples
    double new_share;         // of those, in code that no snapshot covers
    uint64_t new_time;        // all the CPU time so far in that code
};

void phases_deinit(struct phases *phases);
void phases_add(struct phases *phases, struct recent_sample sample);

// That of the process with the most samples in new code since `since`. False if there are too few.
// The caller releases `addresses`.
bool phases_current(const struct phases *phases, const struct snapshot_list *snapshots,
                    uint64_t since, struct phase *phase);

// Whether `address` is near one of `addresses`.
bool phases_are_near(const struct u64_vec *addresses, uint64_t address);

// Whether a snapshot was taken amid the code at `address`.
bool phases_cover(const struct snapshot_list *snapshots, pid_t pid, uint64_t address);

// The CPU time so far in the code that a snapshot was taken amid.
uint64_t phases_worth(const struct phases *phases, const struct snapshot *snapshot);
