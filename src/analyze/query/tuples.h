// Interned tuples of values, and the sums that go with them.
#pragma once

#include "analyze/table.h"

// Numbered from 0. Set `width`, and leave the rest zeroed.
struct tuples {
    size_t width;
    VEC(struct value) values;
    struct hash_index index;
    uint32_t last; // that was asked for, as it often is again
};

void tuples_deinit(struct tuples *tuples);

// The tuple's number. Its text must be interned already.
uint32_t tuples_add(struct tuples *tuples, const struct value *tuple);

// With a width of 0 there is one tuple, the empty one.
static inline size_t tuples_count(const struct tuples *tuples)
{
    return tuples->width ? tuples->values.count / tuples->width : 1;
}

static inline const struct value *tuples_at(const struct tuples *tuples, uint32_t number)
{
    return tuples->width ? &tuples->values.items[number * tuples->width] : NULL;
}

// Rows of sums, numbered from 0, that start at zero. Set `width`, and leave the rest zeroed.
// In a row, the samples come first, and then each metric's amount by its id.
struct sums {
    VEC_FIELDS(int64_t);
    size_t width;
};

// The pointer lasts until a later row is asked for.
static inline int64_t *sums_row(struct sums *sums, size_t row)
{
    if (sums->count < (row + 1) * sums->width)
        vec_resize(sums, (row + 1) * sums->width);
    return &sums->items[row * sums->width];
}

// Adds `amounts` to a row. A run's costs were checked, when it was read, to have a sum that fits.
static inline void sums_add(struct sums *sums, size_t row, const int64_t *amounts)
{
    int64_t *sum = sums_row(sums, row);
    for (size_t i = 0; i < sums->width; i++)
        sum[i] += amounts[i];
}
