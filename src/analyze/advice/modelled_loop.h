// A hot loop with the model's estimate and the experiments' timings, and whether the model can be
// believed. A rule names a change, and this says what it would gain.
#pragma once

#include "analyze/advice/hot_loop.h"
#include "analyze/advice/rule.h"
#include "analyze/loops/compiler.h"
#include "analyze/loops/measured.h"
#include "base/granules.h"
#include "model/what_if.h"

// A loop must gain this much for a change to be advised.
#define LEAST_LOOP_GAIN 1.2

struct modelled_loop {
    const struct hot_loop *hot;
    struct model_loop *model;
    const struct model_path *path; // NULL unless it is an innermost loop
    struct model_estimate estimate;
    struct compiler compiler;
    bool has_open_strides; // that the compiler did not know, and that were measured

    struct measured_loop measured;
    double cycles; // as measured, or else as modelled; may be NAN

    // It waits for memory, so no change to its instructions would help.
    bool waits_for_memory;
    // Its cycles are known, and nothing suggests that it takes many more. If not, `doubt` may say
    // why, as a sentence.
    bool is_trusted;
    const char *doubt;

    unsigned level;       // of the cache that its data fit in, or LEVEL_MEMORY; 0 if unknown
    double memory_cycles; // that streaming an iteration's data from there takes; 0 for L1
};

void modelled_loop_init(struct modelled_loop *loop, struct evidence *evidence,
                        const struct hot_loop *hot);
void modelled_loop_deinit(struct modelled_loop *loop);

// The nearest cache that holds so many bytes, or LEVEL_MEMORY; 0 if unknown.
unsigned level_holding(const struct machine_profile *machine, double bytes);

// Those that a rewriting could avoid. Both are NAN if either is unknown.
struct mispredictions {
    double rate;    // in each iteration
    double penalty; // in cycles
};

struct mispredictions loop_mispredictions(const struct modelled_loop *loop,
                                          const struct evidence *evidence);

// NAN cycles unless the loop is trusted and every cost is known.
struct model_outcome modelled_loop_try(const struct modelled_loop *loop,
                                       const struct evidence *evidence, unsigned changes);

// How many times faster the loop would be, as far as memory allows; NAN if the outcome is.
double modelled_loop_gain(const struct modelled_loop *loop, struct model_outcome outcome);

// Sets the finding's gain and explains it or, for an outcome of NAN, explains why there is none.
// `change` goes before a comma and a figure: "vectorised".
void modelled_loop_promise(const struct modelled_loop *loop, const struct evidence *evidence,
                           struct model_outcome outcome, const char *change, struct advice *advice,
                           struct finding *finding);

// The loop's time after a fix, over its time now.
struct forecast {
    const char *basis;
    double ratio;
    double best;
    double worst;
};

// With a ratio of NAN for NULL.
struct forecast forecast_of_variant(const struct run_variant *variant);

static inline bool forecast_is_worth_it(struct forecast forecast)
{
    return forecast.ratio * LEAST_LOOP_GAIN <= 1;
}

// Adds a finding at the suspect, or at the loop, with the gain for the whole program.
struct finding *advice_add_forecast(struct advice *advice, const struct evidence *evidence,
                                    const char *cause, const struct suspect *suspect,
                                    struct forecast forecast);
struct finding *modelled_loop_advise(const struct modelled_loop *loop,
                                     const struct evidence *evidence, const char *cause,
                                     struct forecast forecast, struct advice *advice);

// For a fix that leaves a simple loop over consecutive elements, which some builds then vectorise:
// lowers the forecast, but not below `least_ratio`. Returns whether it did.
bool forecast_add_vectors(struct forecast *forecast, const struct modelled_loop *loop,
                          double least_ratio);

// Says what an iteration takes now, and what it took in the variant.
void modelled_loop_quote(const struct modelled_loop *loop, const struct run_variant *variant,
                         struct advice *advice, struct finding *finding);

// A rule about one loop. Returns whether it made a finding.
typedef bool modelled_loop_rule(const struct modelled_loop *loop, struct evidence *evidence,
                                struct advice *advice);

// Calls `rule` for each hot loop that no finding explains yet.
void modelled_loops_visit(struct evidence *evidence, modelled_loop_rule *rule,
                          struct advice *advice);

// The outcome of vectorising, if the loop's shape allows that and it gains enough; else NAN.
struct model_outcome modelled_loop_vectorize(const struct modelled_loop *loop,
                                             const struct evidence *evidence);

// Whether the data choose among the paths of an innermost loop, so that vectors must take them all.
bool modelled_loop_needs_masks(const struct modelled_loop *loop);

// Whether its accesses advance, and skip so little that vectors could make them.
bool walks_through_neighbours(const struct model_path *path);

// Whether every iteration is independent, but for reductions, and works on neighbouring elements.
bool modelled_loop_suits_vectors(const struct modelled_loop *loop);
