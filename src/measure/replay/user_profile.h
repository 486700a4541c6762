// What the samples say about user time: where it went, and what ran around each snapshot.
#pragma once

#include "base/map.h"
#include "run/run.h"
#include "snapshot/snapshot.h"

struct profile_sample {
    int64_t time; // from the snapshot; negative before it
    uint32_t frame;
    pid_t tid;
};

// The part of the run that one snapshot stands for. A sample belongs to the nearest snapshot of its
// process that its function ran soon after; failing that, to the last before it.
struct profile_phase {
    const struct snapshot *snapshot;
    VEC(struct profile_sample) nearby; // by time: those that a trial could reach, and a few before
    uint32_t *samples;                 // by function
    bool *is_soon;                     // by function: it ran soon after the snapshot
};

struct profile_cost {
    int64_t time;
    int64_t samples;
};

struct instruction_key {
    uint64_t function;
    uint64_t address;
};

MAP_TYPE(sampled_frame_map, struct instruction_key, uint32_t);

struct user_profile {
    const struct run *run;
    int64_t time;
    struct profile_cost *functions; // by id
    struct profile_cost *frames;
    uint32_t *data; // by frame: the datum that it was most often seen to touch
    struct sampled_frame_map by_address;
    VEC(struct profile_phase) phases;
};

// Borrows both.
MUST_CHECK struct error *user_profile_init(struct user_profile *profile, const struct run *run,
                                           const struct snapshot_list *snapshots);
void user_profile_deinit(struct user_profile *profile);

// Of all user time. Functions that were first met in a trial have none.
double user_profile_share(const struct user_profile *profile, uint32_t function);

// The frame of an instruction that was sampled, or 0.
uint32_t user_profile_frame(const struct user_profile *profile, uint32_t function,
                            uint64_t address);

// A function's samples in one phase, and their part of those in all phases.
uint32_t user_profile_samples(const struct user_profile *profile, size_t phase, uint32_t function);
double user_profile_part(const struct user_profile *profile, size_t phase, uint32_t function);
