// What a window's timings say. The machine's speed wanders from one trial to the next, so each
// timing is scaled by that of the same window once learnt, microseconds later in the same trial.
#pragma once

#include "measure/replay/predictor.h"
#include "measure/replay/window.h"

enum cause {
    CAUSE_MEMORY,
    CAUSE_BRANCHES,
    CAUSE_FETCH,
    CAUSE_CORE,
    CAUSE_COUNT,
};

static inline double causes_total(const double costs[CAUSE_COUNT])
{
    return costs[CAUSE_MEMORY] + costs[CAUSE_BRANCHES] + costs[CAUSE_FETCH] + costs[CAUSE_CORE];
}

struct window_costs {
    double shares[CAUSE_COUNT]; // of its time as it comes; noise may take one below 0
    double contention;          // the part of the share for memory that other threads cause
    double ticks;               // that time
    double cycles;              // likewise
};

// Gives why the window is of no use, in words that follow "because", or NULL.
const char *window_costs(const struct window *window, struct predictor_profile predictor,
                         struct window_costs *costs);

// How many times as slow the machine was when the window ran as it comes as it was at best, or 0 if
// that was not timed. A neighbour that slows the core is apt to take the caches too, which would
// pass for the program's own misses.
double window_slowing(const struct window *window);

// The problem that says nothing about the window itself.
extern const char window_was_disturbed[];

// The ticks that a treatment saved, or NAN.
double window_saving(const struct window *window, enum replay_treatment treatment);

// The ticks by which a line's fetch may have held up the window.
double window_line_weight(const struct window_line *line);

// Whether it came from beyond L2, as far as the clock can tell.
bool window_line_missed(const struct window_line *line, const struct window_costs *costs);
