// A typed, growable array. A zeroed vector is empty and ready to use.
// Growing one moves its items. The macros may evaluate their `vec` argument more than once.
//
//     VEC_TYPE(edge_vec, struct edge);
//     AUTO_VEC struct edge_vec edges = { 0 };
//     vec_push(&edges, (struct edge){ from, to });
//     vec_foreach (edge, &edges)
//         visit(edge->to);
#pragma once

#include "base/alloc.h"
#include "base/cleanup.h"

#define VEC_FIELDS(type) \
    type *items;         \
    size_t count;        \
    size_t capacity

// A vector type with no name, for a field or a local.
#define VEC(type)         \
    struct {              \
        VEC_FIELDS(type); \
    }

#define VEC_TYPE(name, type) \
    struct name {            \
        VEC_FIELDS(type);    \
    }

#define AUTO_VEC AUTO(memory_release)

#define vec_deinit(vec) (free(take(&(vec)->items)), (void)((vec)->count = (vec)->capacity = 0))

// Makes room for `total` items in all.
#define vec_reserve(vec, total)                                                                   \
    do {                                                                                          \
        if ((total) > (vec)->capacity)                                                            \
            (vec)->items = vec_grow((vec)->items, &(vec)->capacity, total, sizeof *(vec)->items); \
    } while (0)

// Appends a value and gives a pointer to the new item.
#define vec_push(vec, ...)                                 \
    ({                                                     \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__); \
        vec_reserve(vec, (vec)->count + 1);                \
        (vec)->items[(vec)->count] = pushed_;              \
        &(vec)->items[(vec)->count++];                     \
    })

// Sets the count. New items are zeroed.
#define vec_resize(vec, total)                                      \
    do {                                                            \
        size_t total_ = (total);                                    \
        vec_reserve(vec, total_);                                   \
        if (total_ > (vec)->count)                                  \
            memset(&(vec)->items[(vec)->count], 0,                  \
                   (total_ - (vec)->count) * sizeof *(vec)->items); \
        (vec)->count = total_;                                      \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_pop(vec) ((vec)->items[--(vec)->count])

#define vec_sort(vec, compare)                                                \
    do {                                                                      \
        if ((vec)->count > 1)                                                 \
            qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare); \
    } while (0)

// The same, with a `context` that is passed to each comparison.
#define vec_sort_with(vec, compare, context)                                             \
    do {                                                                                 \
        if ((vec)->count > 1)                                                            \
            qsort_r((vec)->items, (vec)->count, sizeof *(vec)->items, compare, context); \
    } while (0)

// Declares `item` as a pointer to each item in turn. The body must not grow the vector.
#define vec_foreach(item, vec)                           \
    for (__typeof__(&*(vec)->items) item = (vec)->items; \
         item && item < (vec)->items + (vec)->count; item++)

void *vec_grow(void *items, size_t *capacity, size_t total, size_t item_size);

VEC_TYPE(u32_vec, uint32_t);
VEC_TYPE(u64_vec, uint64_t);
VEC_TYPE(string_vec, const char *); // of borrowed strings

// For vec_sort(), in rising order.
int compare_u32(const void *a, const void *b);
