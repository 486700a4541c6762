// Brings windows into line with the samples. A group holds the good windows of one phase in which
// the same function ran most; the rare functions share one.
//
// Stops fall at random moments, but code that has enough of them is passed over. So each group
// gets the weight that best explains its phase's samples. Within a group, the functions' claims
// are then scaled until they agree both with the total that was measured for each cause and,
// as far as those are trusted, with the functions' samples.
#pragma once

#include "measure/replay/claims.h"
#include "measure/replay/study.h"

// One function in a group. Each window adds 1 to the costs of all the members together.
struct member {
    double costs[CAUSE_COUNT];
    double target; // what they should add up to
    uint32_t windows;
};

MAP_TYPE(member_map, uint64_t, struct member);

struct group {
    uint32_t phase;
    uint32_t windows;
    double weight; // the samples that each window stands for
    double costs[CAUSE_COUNT];
    struct member_map members; // by function
};

MAP_TYPE(group_map, uint64_t, struct group);

struct window_result {
    const char *problem; // if so, it has no costs and no group
    struct window_costs costs;
    uint32_t group; // a position
};

struct groups {
    struct group_map all;
    VEC(struct window_result) results; // by window
};

// Fills zeroed groups.
void groups_make(const struct replay_study *study, struct groups *groups);
void groups_deinit(struct groups *groups);
