#include "base/quantile.h"

#include <math.h>

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

void doubles_sort(struct double_vec *values)
{
    vec_sort(values, compare_values);
}

double quantile(struct double_vec *values, double fraction)
{
    if (!values->count)
        return NAN;
    doubles_sort(values);
    double position = fraction * (double)(values->count - 1);
    size_t below = (size_t)position;
    size_t above = MIN(below + 1, values->count - 1);
    double weight = position - (double)below;
    return values->items[below] * (1 - weight) + values->items[above] * weight;
}

double quantile_median(struct double_vec *values)
{
    return quantile(values, 0.5);
}

double quantile_spread(struct double_vec *values)
{
    return (quantile(values, 0.75) - quantile(values, 0.25)) / 2;
}
