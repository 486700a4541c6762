// Interned tuples of values, and the sums that go with them.
#pragma once

#include "analyze/table.h"

// Numbered from 0. Set `width`, and leave the rest zeroed.
struct tuples {
    size_t width;
    VEC(struct value) values;
    struct hash_index index;
};

void tuples_deinit(struct tuples *tuples);

// The tuple's number. Its text must be interned already.
uint32_t tuples_add(struct tuples *tuples, const struct value *tuple);

static inline const struct value *tuples_at(const struct tuples *tuples, uint32_t number)
{
    return &tuples->values.items[number * tuples->width];
}

// Rows of sums, numbered from 0, that start at zero. Set `width`, and leave the rest zeroed.
// In a row, the samples come first, and then each metric's amount by its id.
struct sums {
    VEC_FIELDS(int64_t);
    size_t width;
};

// The pointer lasts until a later row is asked for.
int64_t *sums_row(struct sums *sums, size_t row);

// Adds `amounts` to a row. A damaged file's sums wrap round, which is no fault in C.
void sums_add(struct sums *sums, size_t row, const int64_t *amounts);
