// Which hardware is modelled, and what is counted. payoff and the drain both read this.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum model {
    MODEL_CACHE = 1 << 0,
    MODEL_BRANCH = 1 << 1,
    MODEL_TLB = 1 << 2,
    MODEL_SHARING = 1 << 3,
    MODEL_LOCALITY = 1 << 4, // why D1 missed
    MODEL_CALLS = 1 << 5,    // the translator's own; it needs no trace
};

// The models that read data accesses, and those that read fetches.
#define MODELS_OF_DATA (MODEL_CACHE | MODEL_TLB | MODEL_SHARING | MODEL_LOCALITY)
#define MODELS_OF_FETCHES (MODEL_CACHE | MODEL_TLB)

enum cache_level {
    CACHE_I1,
    CACHE_D1,
    CACHE_L2,
    CACHE_LL,
    CACHE_LEVELS,
};

enum tlb_level {
    TLB_INSTRUCTION,
    TLB_DATA,
    TLB_SECOND, // behind both
    TLB_LEVELS,
};

// An address lies in set (address >> line_shift) % sets. A level with no sets is absent.
struct level_shape {
    uint32_t sets;
    uint32_t ways;
    uint32_t line_shift;
};

// A TLB's line.
#define SMALL_PAGE_SHIFT 12

// The vector drains need these lines and ways at every level, and in I1 and D1 a number of sets
// that is a power of two.
#define VECTOR_LINE_SHIFT 6
#define MOST_VECTOR_WAYS 32

enum drain_kind {
    DRAIN_PLAIN,
    DRAIN_AVX2,
    DRAIN_AVX512,
};

struct models_config {
    uint32_t models; // of enum model
    enum drain_kind drain;
    bool translator_keeps_i1; // and enters only the misses
    struct level_shape caches[CACHE_LEVELS];
    struct level_shape tlbs[TLB_LEVELS];
};

// What the models count for each site.
enum site_counter {
    SITE_L1_MISSES,
    SITE_L2_MISSES,
    SITE_LL_MISSES,
    SITE_MISALIGNED,
    SITE_MISPREDICTIONS,
    SITE_TLB1_MISSES,
    SITE_TLB2_MISSES,
    SITE_TRUE_SHARING,
    SITE_FALSE_SHARING,
    SITE_COMPULSORY,
    SITE_CAPACITY,
    SITE_CONFLICT,
    SITE_BYTES_FETCHED,
    SITE_BYTES_USED,
    SITE_REUSES,     // misses whose reuse distance is known or estimated
    SITE_REUSE_BITS, // the sum of log2(distance in bytes) over those, in 256ths
    SITE_COUNTERS,
};
