#include "analyze/query/tuples.h"

void tuples_deinit(struct tuples *tuples)
{
    vec_deinit(&tuples->values);
    hash_index_deinit(&tuples->index);
}

uint32_t tuples_add(struct tuples *tuples, const struct value *tuple)
{
    if (!tuples->width)
        return 0;
    vec_reserve(&tuples->values, tuples->values.count + tuples->width);
    size_t size = tuples->width * sizeof *tuple;
    struct hash_keys keys = { tuples->values.items, size, size };
    uint32_t number = hash_index_find(&tuples->index, keys, tuple);
    if (number != HASH_ABSENT)
        return number;
    memcpy(tuples->values.items + tuples->values.count, tuple, size);
    tuples->values.count += tuples->width;
    hash_index_add(&tuples->index, hash_bytes(tuple, size));
    return tuples->index.count - 1;
}
