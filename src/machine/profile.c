#include "machine/profile.h"

#include <math.h>

#include "base/text.h"

static const char *const quantity_names[QUANTITY_COUNT] = {
    [QUANTITY_CLOCK] = "clock",
    [QUANTITY_BANDWIDTH] = "bandwidth",
    [QUANTITY_LATENCY] = "latency",
    [QUANTITY_TLB_REACH] = "tlb-reach",
    [QUANTITY_TLB_MISS] = "tlb-miss",
    [QUANTITY_MISPREDICTION] = "misprediction",
    [QUANTITY_CORE_TO_CORE] = "core-to-core",
    [QUANTITY_FLOPS] = "flops",
};

static const char *const kernel_names[KERNEL_COUNT] = {
    [KERNEL_LOAD] = "load",
    [KERNEL_STORE] = "store",
    [KERNEL_COPY] = "copy",
    [KERNEL_TRIAD] = "triad",
    [KERNEL_FMA] = "fma",
    [KERNEL_MULTIPLY_ADD] = "multiply-add",
    [KERNEL_SAME_CORE] = "same-core",
    [KERNEL_SAME_CACHE] = "same-cache",
    [KERNEL_SAME_NODE] = "same-node",
    [KERNEL_OTHER_NODE] = "other-node",
};

static const char *const level_names[] = {
    NULL, "L1", "L2", "L3", "L4", [LEVEL_MEMORY] = "memory"
};

const char *quantity_name(enum quantity quantity)
{
    return quantity_names[quantity];
}

const char *quantity_unit(enum quantity quantity)
{
    switch (quantity) {
    case QUANTITY_CLOCK:
        return "GHz";
    case QUANTITY_BANDWIDTH:
        return "GB/s";
    case QUANTITY_TLB_REACH:
        return "bytes";
    case QUANTITY_FLOPS:
        return "GFLOP/s";
    default:
        return "ns";
    }
}

bool quantity_is_rate(enum quantity quantity)
{
    return !text_equal(quantity_unit(quantity), "ns");
}

const char *kernel_name(enum kernel kernel)
{
    return kernel_names[kernel];
}

const char *level_name(unsigned level)
{
    return level < ARRAY_SIZE(level_names) ? level_names[level] : NULL;
}

static bool find_name(const char *const *names, size_t count, const char *name, unsigned *position)
{
    for (*position = 0; *position < count; ++*position)
        if (text_equal(names[*position], name))
            return true;
    return false;
}

bool ceiling_key_set_names(struct ceiling_key *key, const char *quantity, const char *kernel,
                           const char *level)
{
    return find_name(quantity_names, QUANTITY_COUNT, quantity, &key->quantity) &&
           find_name(kernel_names, KERNEL_COUNT, kernel, &key->kernel) &&
           find_name(level_names, ARRAY_SIZE(level_names), level, &key->level);
}

void machine_profile_deinit(struct machine_profile *profile)
{
    vec_deinit(&profile->ceilings);
}

bool ceiling_keys_equal(struct ceiling_key a, struct ceiling_key b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

const struct ceiling *ceiling_find(const struct ceiling_vec *ceilings, struct ceiling_key key)
{
    vec_foreach (ceiling, ceilings)
        if (ceiling_keys_equal(ceiling->key, key))
            return ceiling;
    return NULL;
}

unsigned profile_all_cores(const struct machine_profile *profile)
{
    unsigned cores = 1;
    vec_foreach (ceiling, &profile->ceilings)
        cores = MAX(cores, ceiling->key.cores);
    return cores;
}

const struct ceiling *profile_bandwidth(const struct machine_profile *profile, enum kernel kernel,
                                        unsigned level, unsigned cores)
{
    unsigned width = extensions_vector_bytes(profile->topology.extensions);
    struct ceiling_key key = { QUANTITY_BANDWIDTH, kernel, level, width, .cores = cores };
    return ceiling_find(&profile->ceilings, key);
}

const struct ceiling *profile_latency(const struct machine_profile *profile, unsigned level)
{
    struct ceiling_key key = { QUANTITY_LATENCY, .level = level };
    return ceiling_find(&profile->ceilings, key);
}

double profile_bytes_per_cycle(const struct machine_profile *profile, enum kernel kernel,
                               unsigned level)
{
    const struct ceiling *ceiling = profile_bandwidth(profile, kernel, level, 1);
    return ceiling ? ceiling->by_clock : NAN;
}

double profile_level_size(const struct machine_profile *profile, unsigned level)
{
    if (level < 1 || level > profile->topology.levels)
        return NAN;
    return (double)profile->topology.caches[level - 1].size;
}
