// What a loop would cost if it were compiled or written otherwise. The path is rewritten as the
// instructions that the change would give, and those are estimated like any others.
#pragma once

#include "model/estimate.h"

// These combine with `|`.
enum model_change {
    MODEL_VECTORIZED = 1 << 0,        // at the machine's full width
    MODEL_VECTOR_ARITHMETIC = 1 << 1, // likewise, but loads and stores stay as they are
    MODEL_SINGLE_PRECISION = 1 << 2,
    MODEL_FMA = 1 << 3,
    MODEL_NO_DIVIDER = 1 << 4,  // every division and root costs a multiplication
    MODEL_RECIPROCALS = 1 << 5, // only divisions by a value that does not change
    MODEL_NO_CHAIN = 1 << 6,    // nothing but loop control is carried between iterations
    MODEL_UNROLLED = 1 << 7,    // four times, so that loop control is paid a quarter as often
    MODEL_NO_SPILLS = 1 << 8,
    MODEL_NO_FORWARDING = 1 << 9, // what is stored and loaded again stays in a register too
    MODEL_OPTIMIZED = 1 << 10,    // variables stay in registers, and one count serves every address
    MODEL_HALF_WIDTH = 1 << 11,   // where the full width is 512 bits, vectors have 256
    MODEL_LATE_EXIT = 1 << 12,    // a search tests a block of elements, and only then may leave
};

struct model_outcome {
    // For the work of one iteration of the loop as it is. NAN if the change does not apply.
    double cycles;
    enum model_bound bound;
    bool is_lower_bound;
    double leeway;        // a choice that is left open may move the cycles by a factor of 1 + this
    const char *obstacle; // why it does not apply, such as "the loop calls a function"; static
};

struct model_outcome model_what_if(const struct model_path *path, unsigned changes,
                                   const struct cost_table *costs);

// Vectorised, with FMA, as a build for this machine would be. Compilers often choose 256 bits where
// there are 512, and the wider gains anything from nothing to twice as much, so this lies midway.
struct model_outcome model_native_build(const struct model_path *path, unsigned other_changes,
                                        const struct cost_table *costs);

// Why the path cannot be vectorised at any width, or NULL. Needs no costs.
const char *model_vector_obstacle(const struct model_path *path);

// Whether an iteration needs the outcome of a branch in the one before, as with a carry.
bool model_carries_a_decision(const struct model_path *path);

// Adds the forms of all the loop's paths, and those that any what-if of them needs on a machine
// with the vector_bytes and has_fma of `core`.
void model_list_forms(const struct model_loop *loop, const struct core_costs *core,
                      struct form_set *forms);
