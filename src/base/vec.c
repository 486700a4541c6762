#include "base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t total, size_t item_size)
{
    size_t grown = *capacity + *capacity / 2 + 8;
    *capacity = MAX(grown, total);
    return xreallocarray(items, *capacity, item_size);
}

int compare_u32(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}
