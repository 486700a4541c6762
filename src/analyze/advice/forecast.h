// What a fix would leave of some code's time.
#pragma once

#include <math.h>

#include "analyze/advice/hot_code.h"

// Code must gain this much for a change to it to be advised.
#define LEAST_GAIN 1.2

// The time after the fix, over the time now.
struct forecast {
    enum basis basis;
    double ratio;
    double best;
    double worst;
};

#define NO_FORECAST ((struct forecast){ .ratio = NAN })

static inline bool forecast_is_worth_it(struct forecast forecast)
{
    return forecast.ratio * LEAST_GAIN <= 1;
}

// One that may be off by a factor of `error` either way.
static inline struct forecast forecast_about(enum basis basis, double ratio, double error)
{
    return (struct forecast){ basis, ratio, ratio / error, ratio * error };
}

// No fix can leave less, and a real one may gain nothing.
static inline struct forecast forecast_at_best(double ratio)
{
    return (struct forecast){ BASIS_BOUND, ratio, ratio, 1 };
}

// For two pieces of code together.
struct forecast forecast_blend(struct forecast a, struct forecast b, double share_of_b);

// Its ratio is NAN if the variant is NULL, or too noisy to tell whether it gains.
struct forecast forecast_of_variant(const struct run_variant *variant);

// A change to a loop's instructions, as the model has priced it.
struct rewriting {
    struct model_outcome outcome;
    double batch;         // present iterations in each new one; fewer are left to the old code
    bool spares_branches; // it has none on the data
};

// The part of the core's time that the model explains shrinks, and the rest of the diagnosis stays.
// No loop gets faster than its data can arrive.
struct forecast forecast_of_rewriting(const struct hot_code *code, struct rewriting rewriting);

// The same, for an outcome of model_what_if().
struct forecast forecast_of_changes(const struct hot_code *code, unsigned changes, double batch);

// For a change that leaves `ratio` of the core's time, and all the rest.
struct forecast forecast_of_core(const struct hot_code *code, double ratio, double error);
