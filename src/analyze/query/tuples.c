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
    if (tuples->values.count && memcmp(tuples_at(tuples, tuples->last), tuple, size) == 0)
        return tuples->last;
    struct hash_keys keys = { tuples->values.items, size, size };
    tuples->last = hash_index_find(&tuples->index, keys, tuple);
    if (tuples->last != HASH_ABSENT)
        return tuples->last;
    memcpy(tuples->values.items + tuples->values.count, tuple, size);
    tuples->values.count += tuples->width;
    hash_index_add(&tuples->index, hash_bytes(tuple, size));
    return tuples->last = tuples->index.count - 1;
}
