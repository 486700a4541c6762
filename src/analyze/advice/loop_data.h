// The access groups of a hot loop, as the rules about memory need them.
#pragma once

#include "analyze/advice/forecast.h"

// No processor's prefetchers are known to lose track of fewer streams than this.
#define MANY_STREAMS 10

typedef bool group_test(const struct run_access_group *group);

// Whether its addresses take no even steps.
bool group_is_scattered(const struct run_access_group *group);

// Of the groups that pass, the one whose own DL1 gained most or, failing that, that has most
// time and data. NULL if none passes.
const struct run_access_group *costliest_group(const struct modelled_loop *loop, group_test *test);

// The time that was sampled waiting for the group's first access, which takes its misses.
double group_time(const struct modelled_loop *loop, const struct run_access_group *group);

// The variant that keeps this group's data in L1, if it was timed whole; or NULL.
const struct run_variant *group_in_l1(const struct modelled_loop *loop,
                                      const struct run_access_group *group);

// What the source calls the group's data, or else `otherwise`. It lives as long as the advice.
const char *group_name(const struct modelled_loop *loop, struct evidence *evidence,
                       const struct run_access_group *group, const char *otherwise,
                       struct advice *advice);

// The bytes of the lines that an iteration brings in, if none is there already.
double loop_traffic(const struct modelled_loop *loop);

// The cycles that an iteration's traffic takes at the full bandwidth of a level; NAN if unknown.
double loop_streaming_cycles(const struct modelled_loop *loop, const struct evidence *evidence,
                             unsigned level);

// Allows for the vectors that a build may use once a fix has made the loop's addresses consecutive.
// Returns whether that changed the forecast.
bool forecast_consecutive(struct forecast *forecast, const struct modelled_loop *loop,
                          const struct evidence *evidence);

// "64 KiB". It lives as long as the advice.
const char *size_in_words(double bytes, struct advice *advice);
