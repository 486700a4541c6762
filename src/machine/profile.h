// What a machine is and the most that it can do. Plain data: nothing here measures, and it may
// describe another machine than this one. A zeroed profile is empty and ready to use.
// docs/reference.md says what is timed for each figure.
#pragma once

#include "machine/topology.h"

enum quantity {
    QUANTITY_CLOCK,         // GHz
    QUANTITY_BANDWIDTH,     // GB/s that the code loads and stores; write-allocate is not counted
    QUANTITY_LATENCY,       // ns for a dependent load, with no TLB miss
    QUANTITY_TLB_REACH,     // bytes, in 4 KiB pages
    QUANTITY_TLB_MISS,      // ns that a miss at that level adds to a load
    QUANTITY_MISPREDICTION, // ns
    QUANTITY_CORE_TO_CORE,  // ns for a written line to reach another CPU
    QUANTITY_FLOPS,         // GFLOP/s
    QUANTITY_COUNT,
};

// What was run to measure a quantity, where there is a choice.
enum kernel {
    KERNEL_NONE,
    KERNEL_LOAD,
    KERNEL_STORE,
    KERNEL_COPY,
    KERNEL_TRIAD,
    KERNEL_FMA,
    KERNEL_MULTIPLY_ADD, // as many of each, unfused
    KERNEL_SAME_CORE,
    KERNEL_SAME_CACHE,
    KERNEL_SAME_NODE,
    KERNEL_OTHER_NODE,
    KERNEL_COUNT,
};

// Caches and TLBs count from 1.
#define LEVEL_MEMORY 9

// The misalignment that is measured.
#define UNALIGNED_OFFSET 8

// Which figure. A field that does not apply is 0.
struct ceiling_key {
    enum quantity quantity;
    enum kernel kernel;
    unsigned level;
    unsigned vector_bytes;  // element_bytes for scalar code
    unsigned element_bytes; // for flops: 4 or 8
    unsigned misalignment;  // of the vectors from their natural boundary
    unsigned cores;         // that ran at once; the figure is their sum
    unsigned streams;       // arrays that a load kernel reads side by side, if more than one
};

struct ceiling {
    struct ceiling_key key;
    double value;
    // The same by the core's clock: cycles for a time, and bytes or flops a cycle of each core for
    // a rate. NAN for the rest.
    double by_clock;
    uint64_t working_set; // bytes for each core, or 0
    bool is_noisy;        // its measurements disagreed, so the machine may do better
};

VEC_TYPE(ceiling_vec, struct ceiling);

struct machine_profile {
    struct topology topology; // without `cpus`; its key is empty if the machine is unknown
    struct ceiling_vec ceilings;
};

void machine_profile_deinit(struct machine_profile *profile);

bool ceiling_keys_equal(struct ceiling_key a, struct ceiling_key b);

// NULL if it was not measured.
const struct ceiling *ceiling_find(const struct ceiling_vec *ceilings, struct ceiling_key key);

// The most cores that anything was measured on.
unsigned profile_all_cores(const struct machine_profile *profile);

// These give the usual figures, or NULL: aligned, and at the full width.
const struct ceiling *profile_bandwidth(const struct machine_profile *profile, enum kernel kernel,
                                        unsigned level, unsigned cores);
const struct ceiling *profile_latency(const struct machine_profile *profile, unsigned level);

// For one core. NAN if unknown.
double profile_bytes_per_cycle(const struct machine_profile *profile, enum kernel kernel,
                               unsigned level);
double profile_level_size(const struct machine_profile *profile, unsigned level);

// Names, as in JSON and in run files. Those of KERNEL_NONE and of level 0 are NULL.
const char *quantity_name(enum quantity quantity);
const char *quantity_unit(enum quantity quantity);
const char *kernel_name(enum kernel kernel);
const char *level_name(unsigned level); // "L1" to "L4", or "memory"

#define LEVEL_NAME_INSTRUCTIONS "L1i"

// Whether more is better.
bool quantity_is_rate(enum quantity quantity);

// Sets those three fields of the key. False if a name is unknown.
bool ceiling_key_set_names(struct ceiling_key *key, const char *quantity, const char *kernel,
                           const char *level);
