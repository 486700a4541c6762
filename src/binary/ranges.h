// Sorting and searching vectors whose items each begin with a struct address_range.
#pragma once

#include "base/vec.h"
#include "binary/image.h"

VEC_TYPE(range_vec, struct address_range);

// A range, and the position of what it belongs to.
struct owned_range {
    struct address_range range;
    size_t owner;
};

VEC_TYPE(owned_range_vec, struct owned_range);

#define ranges_sort(vec) vec_sort(vec, ranges_compare)

// The last item of a sorted vector that starts at or before `address`, if it holds it; or NULL.
#define ranges_find(vec, address)                                                              \
    ((__typeof__((vec)->items))ranges_search((vec)->items, (vec)->count, sizeof *(vec)->items, \
                                             address))

int ranges_compare(const void *left, const void *right);
void *ranges_search(void *items, size_t count, size_t item_size, uint64_t address);
