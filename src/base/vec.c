#include "base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t total, size_t item_size)
{
    size_t grown = *capacity + *capacity / 2 + 8;
    *capacity = MAX(grown, total);
    return xreallocarray(items, *capacity, item_size);
}
