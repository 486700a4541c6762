// What a fix would leave of a loop's time, and the finding that promises it.
#pragma once

#include "analyze/advice/modelled_loop.h"

// The loop's time after a fix, over its time now.
struct forecast {
    enum basis basis;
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

// Adds a finding at the hot spot, or at the loop, with the gain for the whole program.
struct finding *advice_add_forecast(struct advice *advice, const struct evidence *evidence,
                                    const char *cause, const struct hot_spot *hot_spot,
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
