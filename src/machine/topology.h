// The host's processor: what it is, what it can run, and its cores, caches and memory nodes.
#pragma once

#include "base/strbuf.h"

// Sets of instructions that both the processor and the kernel support.
enum extension {
    EXTENSION_SSE4_2 = 1 << 0,
    EXTENSION_AVX = 1 << 1,
    EXTENSION_FMA = 1 << 2,
    EXTENSION_AVX2 = 1 << 3,
    EXTENSION_BMI2 = 1 << 4,
    EXTENSION_AVX512 = 1 << 5, // F, VL, BW and DQ
};

// A size, a count of ways or a line of 0 is unknown, and so is the whole cache if its size is.
struct cache_shape {
    uint64_t size;
    unsigned ways;
    unsigned line;
    unsigned instances;
};

// One hardware thread.
struct topology_cpu {
    unsigned number; // the kernel's
    unsigned core;
    unsigned last_cache; // which instance of the last level it uses
    unsigned node;
    bool is_usable; // this process may run on it
    bool is_fast;   // of the most powerful kind, on a hybrid processor; else always true
};

#define TOPOLOGY_MAX_LEVELS 4

struct topology {
    char vendor[13];
    char name[49];
    unsigned family;
    unsigned model;
    unsigned stepping;
    unsigned extensions;
    bool is_virtual;
    // Names the processor, by CPUID, caches and cores: a VM's model name can be just "AMD EPYC".
    // Fit for a file name.
    char key[128];

    unsigned packages;
    unsigned cores;
    unsigned threads;
    unsigned nodes;
    uint64_t memory;
    VEC(struct topology_cpu) cpus;
    struct cache_shape instruction_cache;
    struct cache_shape caches[TOPOLOGY_MAX_LEVELS]; // for data, L1 first, as a fast core sees them
    unsigned levels;                                // 0 if the caches are unknown
};

// Found on first use, and never freed. Thread-safe.
const struct topology *topology_of_host(void);

// The usable CPU that is best to measure on: a fast one, and the present one if possible.
unsigned topology_pick_cpu(const struct topology *topology);

// The widest vector that floating-point arithmetic can use: 16, 32 or 64.
unsigned extensions_vector_bytes(unsigned extensions);

// Appends their names, with spaces between; and the reverse.
void extensions_to_text(unsigned extensions, struct strbuf *text);
unsigned extensions_from_text(const char *text);
