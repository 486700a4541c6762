// Adds up cost rows under keys that a rule chooses, and picks out those that are worth a finding.
// A zeroed set is empty and ready to use.
#pragma once

#include "analyze/loops/evidence.h"

// Below these, a finding would be noise or not worth the reading.
#define LEAST_SHARE 0.05
#define LEAST_SAMPLES 10
#define LEAST_SAMPLES_IN_RUN 30

// Loops this small are examined, since many of them may want one fix.
#define LEAST_LOOP_SHARE 0.005

struct hot_spot {
    uint64_t key;
    double time;
    int64_t samples;
    bool is_loop; // then the low half of its key is the loop, and it needs only LEAST_LOOP_SHARE

    // Where most of its time is.
    struct place place;
    uint32_t process;
    const char *callee;
    double place_time;
};

struct hot_spot_site {
    uint64_t key;
    uint32_t file;
    uint32_t line;
    uint32_t function;
    uint32_t process;
};

MAP_TYPE(hot_spot_map, uint64_t, struct hot_spot);
MAP_TYPE(hot_spot_site_map, struct hot_spot_site, double);

struct hot_spots {
    struct hot_spot_map all;
    struct hot_spot_site_map sites;
    VEC(struct hot_spot) notable; // after hot_spots_pick()
};

void hot_spots_deinit(struct hot_spots *hot_spots);

// `weight` scales how much the cost row counts in the choice of the hot spot's place.
void hot_spots_add(struct hot_spots *hot_spots, uint64_t key, const struct cost_row *cost_row,
                   struct place place, double weight);

void hot_spots_pick(struct hot_spots *hot_spots, const struct evidence *evidence);
