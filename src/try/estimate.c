#include "try/estimate.h"

#include <math.h>

#include "base/quantile.h"

#define TRIMMED_SHARE 0.15

// What more runs cannot average out: where a file's pages lie, and how a gain varies with the load.
#define FIXED_ERROR 0.01
#define ERROR_PER_GAIN 0.04

// The verdict is looked at after every round, which gives chance many tries. So it takes more than
// the range's 99%: about 99.9%.
#define VERDICT_MARGIN 1.3

// A few pairs may agree by luck, so the reference's own scatter counts as up to so many more.
#define MOST_BORROWED 4

struct scatter {
    double variance;
    double freedom;
};

// Student's t for a range of 99%.
static double t_quantile(double freedom)
{
    static const double table[] = { 63.66, 9.92, 5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25 };
    size_t row = (size_t)freedom - 1;
    return row < ARRAY_SIZE(table) ? table[row] : 2.576 + 5.9 / freedom;
}

// Gives the trimmed mean, and Yuen's scatter for it: that of the values with their ends clipped.
static double trimmed_mean(struct double_vec *values, struct scatter *scatter)
{
    doubles_sort(values);
    size_t count = values->count;
    size_t trimmed = (size_t)(TRIMMED_SHARE * (double)count);
    size_t kept = count - 2 * trimmed;
    double kept_sum = 0;
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        size_t clipped = MIN(MAX(i, trimmed), count - 1 - trimmed);
        double value = values->items[clipped];
        kept_sum += clipped == i ? value : 0;
        sum += value;
        squares += value * value;
    }
    double deviation = fmax(squares - sum * sum / (double)count, 0);
    scatter->freedom = (double)kept - 1;
    scatter->variance = kept > 1 ? deviation * (double)count / (double)(kept * (kept - 1)) : 0;
    return kept_sum / (double)kept;
}

static double log_ratio(const struct timing *a, const struct timing *b)
{
    double own = a->own_cost / b->own_cost;
    return log(isnan(own) ? a->cost / b->cost : own);
}

// Two runs in a row differ as the two of a pair would.
static struct scatter own_scatter(const struct timing_vec *timings)
{
    AUTO_VEC struct double_vec steps = { 0 };
    for (size_t i = 1; i < timings->count; i++)
        vec_push(&steps, fabs(log_ratio(&timings->items[i], &timings->items[i - 1])));
    if (steps.count < 2)
        return (struct scatter){ 0 };
    double deviation = quantile_median(&steps) / 0.6745; // as for a normal distribution
    return (struct scatter){ deviation * deviation, fmin((double)steps.count - 1, MOST_BORROWED) };
}

static void list_log_ratios(const struct timing_vec *reference, const struct timing_vec *timings,
                            unsigned first_round, struct double_vec *ratios,
                            struct double_vec *biases)
{
    size_t at = 0;
    vec_foreach (timing, timings) {
        while (at < reference->count && reference->items[at].round < timing->round)
            at++;
        if (timing->round < first_round || at == reference->count ||
            reference->items[at].round != timing->round)
            continue;
        vec_push(ratios, log_ratio(&reference->items[at], timing));
        vec_push(biases, log((1 - reference->items[at].overhead) / (1 - timing->overhead)));
    }
}

static enum try_verdict verdict_of(double gain, double error)
{
    double least = log(LEAST_GAIN);
    if (fabs(gain) >= least && fabs(gain) > VERDICT_MARGIN * error)
        return gain > 0 ? TRY_FASTER : TRY_SLOWER;
    return fabs(gain) + error <= least ? TRY_SAME : TRY_UNCLEAR;
}

struct estimate estimate_speedup(const struct timing_vec *reference,
                                 const struct timing_vec *timings, unsigned first_round)
{
    AUTO_VEC struct double_vec ratios = { 0 };
    AUTO_VEC struct double_vec biases = { 0 };
    list_log_ratios(reference, timings, first_round, &ratios, &biases);
    struct estimate estimate = { ratios.count, NAN, NAN, TRY_UNCLEAR };
    if (!ratios.count)
        return estimate;
    struct scatter paired;
    struct scatter own = own_scatter(reference);
    // The truth lies between the gain with all of the overhead and that with none.
    double bias = quantile_median(&biases) / 2;
    double gain = trimmed_mean(&ratios, &paired) + bias;
    estimate.speedup = exp(gain);
    double freedom = paired.freedom + own.freedom;
    if (freedom < 2)
        return estimate;
    double variance = (paired.variance * paired.freedom + own.variance * own.freedom) / freedom;
    estimate.error = hypot(t_quantile(freedom) * sqrt(variance / (double)ratios.count),
                           FIXED_ERROR + ERROR_PER_GAIN * fabs(gain));
    estimate.error += fabs(bias);
    // One run may have been disturbed by any amount.
    if (ratios.count > 1)
        estimate.verdict = verdict_of(gain, estimate.error);
    return estimate;
}

double estimate_least(struct estimate estimate)
{
    return estimate.speedup * exp(-estimate.error);
}

double estimate_most(struct estimate estimate)
{
    return estimate.speedup * exp(estimate.error);
}
