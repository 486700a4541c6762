// Adds up burdens under keys that a rule chooses, and picks out those that are worth a finding.
// A zeroed set is empty and ready to use.
#pragma once

#include "analyze/loops/evidence.h"

// Below these, a finding would be noise or not worth the reading.
#define LEAST_SHARE 0.05
#define LEAST_SAMPLES 10
#define LEAST_SAMPLES_IN_RUN 30

// Loops this small are examined, since many of them may want one fix.
#define LEAST_LOOP_SHARE 0.005

struct suspect {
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

struct suspect_site {
    uint64_t key;
    uint32_t file;
    uint32_t line;
    uint32_t function;
    uint32_t process;
};

MAP_TYPE(suspect_map, uint64_t, struct suspect);
MAP_TYPE(suspect_site_map, struct suspect_site, double);

struct suspects {
    struct suspect_map all;
    struct suspect_site_map sites;
    VEC(struct suspect) notable; // after suspects_pick()
};

void suspects_deinit(struct suspects *suspects);

// `weight` scales how much the burden counts in the choice of the suspect's place.
void suspects_add(struct suspects *suspects, uint64_t key, const struct burden *burden,
                  struct place place, double weight);

void suspects_pick(struct suspects *suspects, const struct evidence *evidence);
