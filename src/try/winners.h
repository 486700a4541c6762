// Which candidates may be recommended, and the fresh timing that has the last word on them.
#pragma once

#include "try/race.h"

// What each part of a set, and each assumption, has to gain to be worth its place.
#define PART_GAIN 1.02

// Each is NULL unless it is faster. They may be the same.
struct winners {
    struct candidate *best;
    struct candidate *portable; // it assumes nothing, and its output is the same
};

// Over the baseline; NAN if that is not known.
double race_speedup(const struct race *race, const struct candidate *candidate);

bool race_assumes(const struct race *race, remedy_set set);

// Whether it has run, and its output and its assumptions allow it to be a winner of that kind.
bool race_may_win(const struct race *race, const struct candidate *candidate, bool is_portable);

// Whether it gains more over the other than a part is worth, and than noise would readily explain.
bool race_beats(const struct race *race, const struct candidate *candidate,
                const struct candidate *other);

// Whether the larger does not beat the smaller, and little of its gain would be given up.
bool race_may_replace(const struct race *race, const struct candidate *smaller,
                      const struct candidate *larger);

// The one that seems to gain most for its size, however doubtfully, or a part of it that may
// replace it; or NULL.
struct candidate *race_leader(const struct race *race, bool is_portable);

// Among those that have been shown to be faster so far.
struct winners race_winners(const struct race *race);

// The best of many looks better than it is. So this times the winners again, reports only those
// runs, and keeps only the winners that hold up. It leaves `spare_seconds` if it can.
MUST_CHECK struct error *race_confirm(struct race *race, double spare_seconds,
                                      struct winners *winners);

// Keeps only the winners that their timings bear out.
void race_settle(const struct race *race, struct winners *winners);
