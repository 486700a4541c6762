// Profiles a candidate, by having `payoff run` run it in the scratch copy, and compares two such.
#pragma once

#include "analyze/advice/advice.h"
#include "analyze/tries.h"
#include "try/race.h"

struct candidate_profile {
    const char *path; // of its run file, in scratch
    struct run *run;  // NULL if it could not be made
    struct advice advice;
    const char *problem;
};

// Spends at most `measuring_seconds` on experiments once the program has ended.
MUST_CHECK struct error *candidate_profile_init(struct candidate_profile *profile,
                                                struct race *race,
                                                const struct candidate *candidate,
                                                double measuring_seconds);

// For one that is zeroed too.
void candidate_profile_deinit(struct candidate_profile *profile);

// Fills in the functions whose time changed and the findings that went. Changes `after`.
void candidate_profile_compare(const struct candidate_profile *before,
                               struct candidate_profile *after, struct arena *arena,
                               struct try_row *row);
