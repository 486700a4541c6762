#include "analyze/advice/forecast.h"

// How far a real fix's time may lie from its variant's, beyond the error of the timing.
#define VARIANT_ERROR 1.2
#define MODEL_ERROR 1.3

// A core's other thread, which in a VM may be a stranger's, can take half of it. That slows the
// mended loop alike. Any further excess over the model has a cause that the change leaves alone.
#define MOST_SHARED_SLOWING 2

// For getting into and out of a loop that works in batches.
#define SET_UP_CYCLES 6

struct forecast forecast_of_variant(const struct run_variant *variant)
{
    if (!variant)
        return NO_FORECAST;
    double error = variant_error(variant);
    if (variant->ratio + error >= 1 && (variant->ratio - error) * LEAST_GAIN < 1)
        return NO_FORECAST;
    return (struct forecast){
        .basis = BASIS_MEASURED,
        .ratio = variant->ratio,
        .best = fmax(variant->ratio - error, variant->ratio / 2) / VARIANT_ERROR,
        .worst = (variant->ratio + error) * VARIANT_ERROR,
    };
}

// On average, half a batch is left over in each instance.
static double batched_cycles(const struct hot_code *code, struct rewriting rewriting)
{
    if (!(rewriting.batch > 1) || isnan(code->trips))
        return rewriting.outcome.cycles;
    double left_over = fmin((rewriting.batch - 1) / 2 / code->trips, 1);
    return left_over * code->estimate.cycles + (1 - left_over) * rewriting.outcome.cycles +
           SET_UP_CYCLES / code->trips;
}

struct forecast forecast_of_rewriting(const struct hot_code *code, struct rewriting rewriting)
{
    if (!code->path || code->estimate.unknown.count || rewriting.outcome.is_lower_bound ||
        !(rewriting.outcome.cycles > 0) || isnan(code->memory_cycles))
        return NO_FORECAST;
    // The model knows nothing of subnormals.
    if (forecast_is_worth_it(forecast_of_variant(measured_variant(&code->measured, WITH(FTZ)))))
        return NO_FORECAST;
    const double *parts = code->diagnosis.parts;
    double explained =
        fmin(parts[WHY_CORE] * code->cycles, MOST_SHARED_SLOWING * code->estimate.cycles);
    double after = batched_cycles(code, rewriting) * fmax(explained / code->estimate.cycles, 1);
    double others =
        1 - explained / code->cycles - (rewriting.spares_branches ? parts[WHY_BRANCHES] : 0);
    double ratio = fmax(others, 0) + after / code->cycles;
    double arrival = code->memory_cycles / code->cycles;

    struct forecast forecast = forecast_about(BASIS_MODELLED, fmax(ratio, arrival),
                                              MODEL_ERROR * (1 + rewriting.outcome.leeway));
    // At worst the work and the streaming do not overlap.
    forecast.worst = fmax(forecast.worst, ratio + arrival);
    return forecast;
}

struct forecast forecast_of_changes(const struct hot_code *code, unsigned changes, double batch)
{
    if (!code->path)
        return NO_FORECAST;
    struct model_outcome outcome = model_what_if(code->path, changes, code->facts->costs);
    return forecast_of_rewriting(code, (struct rewriting){ outcome, .batch = batch });
}

struct forecast forecast_of_core(const struct hot_code *code, double ratio, double error)
{
    return forecast_about(BASIS_MODELLED, 1 - code->diagnosis.parts[WHY_CORE] * (1 - ratio), error);
}

struct forecast forecast_blend(struct forecast a, struct forecast b, double share_of_b)
{
    return (struct forecast){
        .basis = a.basis == b.basis ? a.basis : BASIS_MODELLED,
        .ratio = a.ratio + (b.ratio - a.ratio) * share_of_b,
        .best = a.best + (b.best - a.best) * share_of_b,
        .worst = fmin(a.worst, 1) + (fmin(b.worst, 1) - fmin(a.worst, 1)) * share_of_b,
    };
}
