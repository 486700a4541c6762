// Times candidates against the baseline in rounds, each in a fresh random order, and checks what
// every run puts out.
#pragma once

#include "base/quantile.h"
#include "base/random.h"
#include "try/estimate.h"
#include "try/runner.h"

struct candidate {
    remedy_set remedies;
    struct variant *variant;
    struct candidate *twin; // one with the same code and settings, which is run in its place
    struct timing_vec timings;
    unsigned first_round; // of those that count for the report
    bool is_fresh;        // those rounds were run after it was chosen
    struct output_match match;
    struct run_result suspect; // the run whose output differs, in case that proves to vary anyway
    const char *problem;
    const char *log;
};

VEC_TYPE(candidate_vec, struct candidate *);

struct race {
    struct project *project;
    struct runner *runner;
    struct output_judge judge;
    struct candidate_vec candidates; // the baseline first
    struct double_vec seconds;       // of the baseline's timed runs
    double first_seconds;            // of its first run, which is not one of them
    unsigned rounds;
    struct random random;
    bool is_users; // the candidates are the user's own: each needs a verdict, and is waited for
                   // longer
    void (*on_progress)(void *context, const char *activity, const struct candidate *candidate);
    void *context;
};

// The least rounds for a verdict that is to be reported.
#define VERDICT_ROUNDS 5

struct race_rules {
    struct candidate *reference; // what the candidates are to beat
    unsigned least_rounds;
    unsigned most_rounds;
    bool needs_verdict;   // otherwise it is enough to know which is ahead
    double spare_seconds; // of the budget, which only the least rounds may take
};

// Runs the user's own program once, for its output, its time and the files that it loads.
// `race` needs its project, its runner and its last three members.
MUST_CHECK struct error *race_begin(struct race *race, double tolerance);

// Builds the baseline.
MUST_CHECK struct error *race_add_baseline(struct race *race);

void race_deinit(struct race *race);

// NULL if the set has not been entered.
struct candidate *race_find(const struct race *race, remedy_set remedies);

// Appends to `entered` the candidate for each set. New ones are built.
MUST_CHECK struct error *race_enter(struct race *race, const struct u64_vec *sets,
                                    struct candidate_vec *entered);

// Runs rounds until each candidate is settled, or time is up. Fails if the baseline does.
MUST_CHECK struct error *race_run(struct race *race, const struct candidate_vec *candidates,
                                  const struct race_rules *rules);

static inline struct candidate *race_baseline(const struct race *race)
{
    return race->candidates.items[0];
}

static inline struct candidate *candidate_as_run(const struct candidate *candidate)
{
    return candidate->twin ?: (struct candidate *)candidate;
}

// For a candidate that has failed, the verdict says so.
struct estimate candidate_against(const struct candidate *candidate,
                                  const struct candidate *reference);

enum try_output race_output_of(const struct race *race, const struct candidate *candidate);

// How long one run of the baseline takes, with the work around it.
double race_run_seconds(const struct race *race);
