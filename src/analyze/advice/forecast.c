#include "analyze/advice/forecast.h"

#include <math.h>

// A variant gains nothing that can be relied on unless three rounds in four came below this.
#define SURELY_FASTER 0.9
// How far a real fix's time may lie from its variant's, beyond the spread of the timings.
#define VARIANT_ERROR 1.2
// Between nothing, if the compiler declines, and the factor of two of the narrowest vectors.
#define USUAL_VECTOR_GAIN 1.4

struct forecast forecast_of_variant(const struct run_variant *variant)
{
    if (!variant)
        return (struct forecast){ .ratio = NAN };
    if (variant->ratio + variant->spread > SURELY_FASTER)
        return (struct forecast){ BASIS_MEASURED, 1, 1, 1 };
    return (struct forecast){
        .basis = BASIS_MEASURED,
        .ratio = variant->ratio,
        .best = fmax(variant->ratio - variant->spread, variant->ratio / 2) / VARIANT_ERROR,
        .worst = (variant->ratio + variant->spread) * VARIANT_ERROR,
    };
}

struct finding *advice_add_forecast(struct advice *advice, const struct evidence *evidence,
                                    const char *cause, const struct hot_spot *hot_spot,
                                    struct forecast forecast)
{
    struct finding *finding = advice_add(advice, evidence, cause, hot_spot);
    finding->basis = forecast.basis;
    finding->speedup = evidence_speedup(evidence, hot_spot->time * (1 - fmin(forecast.ratio, 1)));
    finding->least_speedup =
        evidence_speedup(evidence, hot_spot->time * (1 - fmin(forecast.worst, 1)));
    finding->most_speedup =
        evidence_speedup(evidence, hot_spot->time * (1 - fmin(forecast.best, 1)));
    return finding;
}

struct finding *modelled_loop_advise(const struct modelled_loop *loop,
                                     const struct evidence *evidence, const char *cause,
                                     struct forecast forecast, struct advice *advice)
{
    return advice_add_forecast(advice, evidence, cause, &loop->hot->hot_spot, forecast);
}

bool forecast_add_vectors(struct forecast *forecast, const struct modelled_loop *loop,
                          double least_ratio)
{
    double ratio = fmax(forecast->ratio / USUAL_VECTOR_GAIN, least_ratio);
    if (!compiler_vectorizes(&loop->compiler) || !(ratio < SURELY_FASTER * forecast->ratio))
        return false;
    forecast->basis = BASIS_MODELLED;
    forecast->best *= ratio / forecast->ratio;
    forecast->ratio = ratio;
    return true;
}

void modelled_loop_quote(const struct modelled_loop *loop, const struct run_variant *variant,
                         struct advice *advice, struct finding *finding)
{
    AUTO_FREE char *title = recipe_title(variant->name);
    advice_explain(advice, finding, "An iteration takes %.1f cycles; with %s, %.1f (measured).",
                   loop->cycles, title, loop->cycles * variant->ratio);
}
