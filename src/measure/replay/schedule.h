// The stops along one way through the program from a snapshot. A first trial, the planner, chooses
// them and traces their windows. Sibling trials then come to the same stops natively, each to time
// one treatment. Errors are in words that follow "because".
#pragma once

#include "measure/replay/hooks.h"
#include "measure/replay/study.h"

struct schedule {
    struct replay_study *study;
    uint32_t phase;
    struct replayer_setting setting;
    struct live_code code;
    struct hooks hooks;
    uint64_t gap;                  // nanoseconds between stops, on average
    VEC(struct replay_stop) stops; // those with a window have the study's from `first_window` on
    size_t first_window;
    uint32_t line_count;
    uint32_t saved_count;
    bool has_company;         // other threads were at work
    bool touches_all;         // its trials get their own copy of all the memory, and not only of...
    struct range_vec written; // ...what the planner wrote in
    uint64_t native_time;     // that the planner spent between stops
    bool is_cut_short;        // by its deadline
    const char *ending;       // why it could go no further; NULL if it had no need or no time
};

// Ends in time for schedule_time() to be done by `deadline`.
MUST_CHECK struct error *schedule_make(struct schedule *schedule, uint64_t deadline);

// Fills in the timings of its windows, as far as it gets.
MUST_CHECK struct error *schedule_time(struct schedule *schedule, uint64_t deadline);

// How long that will take, and how long `touches_all` makes it longer.
uint64_t schedule_timing_cost(const struct schedule *schedule);
uint64_t schedule_touching_cost(const struct schedule *schedule);

// Opens a sibling of the planner, with its hooks. One that `is_timed` as it comes needs its memory
// to be as ready as the program's was.
MUST_CHECK struct error *schedule_open(struct schedule *schedule, struct replayer *replayer,
                                       bool is_timed, uint64_t deadline);
