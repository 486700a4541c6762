// Sums what the windows measured for each function, and shares that among its instructions.
// Times are in samples.
#pragma once

#include "measure/replay/groups.h"

// Sums over windows, from which the variance of a share follows.
struct moments {
    double costs[CAUSE_COUNT];
    double squares[CAUSE_COUNT];
    double products[CAUSE_COUNT]; // with the time
    double time_square;
};

struct function_split {
    double costs[CAUSE_COUNT];
    double contention;   // of the cost for memory
    double alone_time;   // in windows that it had nearly to itself
    double instructions; // over its time, instructions a cycle
    double chain;        // the time that its dependencies alone would take
    struct moments moments;
    uint32_t unprobed; // windows for which what other threads cost is not known
    uint32_t windows;
    uint32_t dropped;
    const char *problem; // of the last that was dropped
};

struct site_split {
    double delay; // of its lines, were none of it hidden
    double executions;
    double mispredictions;
    double lines;
    double chases;
    double misses;
    double miss_ticks;
    double memory; // the share of its function's time that it loses
};

// A branch, and a function that pays for its mispredictions.
struct stall_key {
    uint32_t site;
    uint32_t function;
};

// Gives the share of that function's time.
MAP_TYPE(stall_map, struct stall_key, double);

struct split {
    struct groups groups;
    VEC(struct function_split) functions; // by id
    VEC(struct site_split) sites;
    struct stall_map stalls;
};

// Fills a zeroed split from the study's windows.
void split_make(const struct replay_study *study, struct split *split);
void split_deinit(struct split *split);

// The largest standard error of its four shares.
double function_split_error(const struct function_split *function);
