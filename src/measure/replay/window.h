// A few microseconds of the program: what it does, and how long that took under each treatment.
#pragma once

#include "base/vec.h"
#include "runtime/replay/state.h"

// What one function does in a window.
struct window_part {
    uint32_t function;
    uint32_t instructions;
    uint32_t chain; // the cycles that its dependencies alone would take
    uint32_t code_lines;
    float mispredictions; // that it pays for, in simulation
};

// An instruction that touches memory, or whose way must be predicted.
struct window_site {
    uint32_t site;
    uint32_t part;
    uint32_t executions;
    uint32_t mispredictions;
    uint32_t chases; // times that its address came from a line that it had fetched itself
};

// Half of a simulated misprediction, and the function in which its time is likely to be sampled.
struct window_stall {
    uint32_t site;
    uint32_t function;
};

struct window_line {
    uint64_t address; // with REPLAY_LINE_ flags
    uint32_t site;    // among the window's: the first to touch it
    int32_t delay;    // ticks by which it was further away than L1
};

// How many times as long code takes among the other threads as alone. Both are 0 if not measured.
struct contention {
    double code;
    double core; // for instructions that need nothing but the core, which a thread may share
};

struct window {
    VEC(struct window_part) parts;
    VEC(struct window_site) sites;
    VEC(struct window_stall) stalls;
    VEC(struct window_line) lines;
    struct u64_vec code_lines;
    uint32_t phase; // its position among the profile's
    uint32_t instructions;
    uint32_t mispredictions;
    uint32_t hook;        // of its schedule, at which it begins
    uint32_t hook_hits;   // within it
    uint32_t chosen_site; // the id of the access that a what-if was tried for
    bool can_learn_end;   // its hook is hit seldom enough
    bool has_company;     // other threads were at work in its phase
    struct contention contention;
    struct replay_timing timings[REPLAY_TREATMENTS];
};

VEC_TYPE(window_vec, struct window);

static inline void windows_deinit(struct window_vec *windows)
{
    vec_foreach (window, windows) {
        vec_deinit(&window->parts);
        vec_deinit(&window->sites);
        vec_deinit(&window->stalls);
        vec_deinit(&window->lines);
        vec_deinit(&window->code_lines);
    }
    vec_deinit(windows);
}
