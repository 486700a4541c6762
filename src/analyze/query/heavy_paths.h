// Finds, in 256 KiB, the paths of a tree that may be heavy enough to be shown. Weights are
// added up by a hash of the path, so a light path may pass for a heavy one, but never the reverse.
#pragma once

#include "base/alloc.h"

#define PATH_BUCKET_BITS 16
#define PATH_TAG_MASK 0xffU

struct heavy_paths {
    int64_t unit;          // of the weights, which are rounded up
    uint32_t least_weight; // of a heavy path
    uint32_t *weights;     // by bucket; NULL if every path counts as heavy
};

// `most` is no less than the sum of all the amounts.
static inline void heavy_paths_init(struct heavy_paths *paths, int64_t most)
{
    *paths = (struct heavy_paths){ .unit = (most >> 30) + 1,
                                   .weights = new_array(uint32_t, 1 << PATH_BUCKET_BITS) };
}

static inline void heavy_paths_deinit(struct heavy_paths *paths)
{
    free(paths->weights);
}

static inline uint32_t weight_sum(uint32_t a, uint32_t b)
{
    return (uint32_t)MIN((uint64_t)a + b, UINT32_MAX);
}

static inline uint32_t heavy_paths_weigh(const struct heavy_paths *paths, int64_t amount)
{
    return (uint32_t)MIN((amount + paths->unit - 1) / paths->unit, UINT32_MAX);
}

// The hash of the path that goes on to `step`; the empty path's is 0. A hash keeps a tag of its
// last step, and stays the same if that comes again, so that direct recursion needs no other
// look-up.
static inline uint32_t path_hash(uint32_t hash, uint32_t step)
{
    uint32_t tag = step % PATH_TAG_MASK + 1;
    uint32_t mixed = (uint32_t)(((uint64_t)step << 32 | hash) * 0x9e3779b97f4a7c15 >> 32);
    return (hash & PATH_TAG_MASK) == tag ? hash : (mixed & ~PATH_TAG_MASK) | tag;
}

// Takes a step from the path with this hash, adds the weight there, and gives the new hash.
static inline uint32_t heavy_paths_add(struct heavy_paths *paths, uint32_t hash, uint32_t step,
                                       uint32_t weight)
{
    uint32_t next = path_hash(hash, step);
    uint32_t *sum = &paths->weights[next >> (32 - PATH_BUCKET_BITS)];
    *sum = weight_sum(*sum, next == hash ? 0 : weight);
    return next;
}

static inline void heavy_paths_set_least(struct heavy_paths *paths, int64_t amount)
{
    paths->least_weight = (uint32_t)MIN(amount / paths->unit, UINT32_MAX);
}

static inline bool is_light_path(const struct heavy_paths *paths, uint32_t hash)
{
    return paths->weights && paths->weights[hash >> (32 - PATH_BUCKET_BITS)] < paths->least_weight;
}
