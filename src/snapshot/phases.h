// Follows which code the samples fall in, to tell when another snapshot would show something that
// those kept do not, and which of those would be missed least.
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "base/vec.h"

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

MAP_TYPE(patch_map, struct patch, uint64_t);

// The code that ran just before a snapshot and just after.
struct coverage {
    pid_t pid;
    uint64_t total_time; // as it stood then
    struct patch_map patches;
};

// A zeroed one is ready to use. All its times but the samples' own are CPU time.
struct phases {
    struct recent_sample recent[RECENT_SAMPLES]; // a ring
    size_t sample_count;
    struct patch_map times; // since the start
    uint64_t total_time;
    VEC(struct coverage) coverages; // one for each snapshot, oldest first
    pid_t new_pid;                  // it has been in new code at every look since `new_since`
    uint64_t new_since;
};

// What one process has been doing lately.
struct phase {
    pid_t pid;
    struct patch_map patches; // with their numbers of samples
    uint64_t new_time;        // so far in this code, if no snapshot covers it; else 0
    bool is_stale;            // the run has grown much longer since the process's last snapshot
};

void phases_deinit(struct phases *phases);
void phases_add(struct phases *phases, struct recent_sample sample);

// That of the process with the most samples in new code since `since`, or else with the most at
// all. False if there are too few. The caller releases `patches`.
bool phases_look(struct phases *phases, uint64_t since, struct phase *phase);

// Whether a thread that stands at `address` is amid the phase, and in its new code if it has any.
bool phase_holds(const struct phases *phases, const struct phase *phase, uint64_t address);

// A snapshot has been taken amid the phase, which gives up its patches.
void phases_cover(struct phases *phases, struct phase *phase);
void phases_uncover(struct phases *phases, size_t snapshot);

// The snapshot, of the first `count`, whose loss would leave least time without a likeness.
size_t phases_least_worthy(const struct phases *phases, size_t count, uint64_t *worth);
