// Order statistics of a few measurements.
#pragma once

#include "base/vec.h"

VEC_TYPE(double_vec, double);

// In rising order.
void doubles_sort(struct double_vec *values);

// The value that `fraction` of them lie below, interpolated; NAN if there are none. Sorts them.
double quantile(struct double_vec *values, double fraction);

double quantile_median(struct double_vec *values);

// Half the distance between the quartiles.
double quantile_spread(struct double_vec *values);
