// One measurement of one ceiling. Private to this folder, and for the child process alone, which
// never gives its memory back.
#pragma once

#include <math.h>

#include "base/granules.h"
#include "machine/ceilings/plan.h"
#include "machine/ceilings/worker_pool.h"

// Memory that one core streams through. The kernels know that `bytes` comes first.
struct stream_area {
    char *bytes;
    size_t size;
    size_t filled;
};

struct reading {
    double value; // NAN if it could not be measured
    double by_clock;
    bool is_disturbed;
};

#define NO_READING ((struct reading){ .value = NAN })

// What the probes keep from one measurement to the next.
struct probe_state {
    const struct ceilings_plan *plan;
    unsigned extensions;
    unsigned pass;
    struct stream_area *areas; // for each of the plan's CPUs
    char *chase_area;
    size_t chase_size;
    char *small_pages;
    unsigned tlb_pass; // when the next two were read; passes count from 1
    struct reading tlb_reach[2];
    struct reading tlb_miss[2];
};

// probe.c

struct reading probe_ceiling(struct probe_state *probe_state,
                             const struct planned_ceiling *ceiling);

// Untouched memory, aligned for huge pages; NULL if there is none.
char *probe_map(size_t size, bool wants_huge_pages);

// A time for each of the `steps` that make up an iteration.
struct reading reading_of_time(struct timing timing, double steps);

// throughput.c
struct reading probe_bandwidth(struct probe_state *probe_state,
                               const struct planned_ceiling *ceiling);
struct reading probe_flops(struct probe_state *probe_state, const struct planned_ceiling *ceiling);

// latency.c
struct reading probe_latency(struct probe_state *probe_state,
                             const struct planned_ceiling *ceiling);
struct reading probe_tlb(struct probe_state *probe_state, const struct planned_ceiling *ceiling);
