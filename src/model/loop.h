// An innermost loop as the model sees it: the paths through its body, and what each path does.
// This much needs no costs. To get cycles:
//
//     loop = model_loop_create(loops, index, NULL);
//     model_list_forms(loop, &features, &forms);       // what_if.h; for every loop, and then
//     costs_measure(&forms, 0, &costs);                // or load the costs that a run stored
//     model_estimate_init(&estimate, model_main_path(loop), &costs);
//
// A built loop never changes, and does not refer to the graph that it came from.
#pragma once

#include "machine/costs/form.h"
#include "x86/loops.h"
#include "x86/traits.h"

#define MODEL_PATH_LIMIT 8
#define MODEL_INPUT_LIMIT 8

// How an address moves from one iteration to the next.
enum model_walk {
    MODEL_WALK_NONE,      // the instruction touches no memory
    MODEL_WALK_FIXED,     // it stays
    MODEL_WALK_UNIT,      // by a constant, and its stream uses every byte on the way
    MODEL_WALK_STRIDED,   // by a constant, with gaps
    MODEL_WALK_VARIABLE,  // by the same amount each time, known only at run time
    MODEL_WALK_IRREGULAR, // as the data says: indirect, or a chase
};

enum model_input_kind {
    MODEL_INPUT_REGISTER, // or flags
    MODEL_INPUT_ADDRESS,  // a register in the address of the memory operand
    MODEL_INPUT_STORED,   // what an earlier store left at that address
};

// A value that an instruction takes from another of the loop.
struct model_input {
    uint32_t producer; // its place in the path
    uint16_t distance; // how many iterations earlier
    uint8_t operand;   // its place in x86_insn.operands
    uint8_t kind;      // an enum model_input_kind
    bool is_false; // the result does not need it; the costs say whether the processor waits anyway
};

// What an instruction is to the loop.
enum model_role {
    MODEL_ROLE_WORK,
    MODEL_ROLE_CONTROL,    // counts, steps a pointer, or branches on those
    MODEL_ROLE_REDUCTION,  // in a carried chain that could be split, such as a sum
    MODEL_ROLE_RECURRENCE, // in a carried chain that could not
};

struct model_insn {
    uint64_t address;
    uint32_t index; // in the graph
    uint8_t length;
    ZydisMnemonic mnemonic;
    enum x86_flow flow;
    struct insn_form form;
    struct x86_traits traits;
    enum model_role role;
    bool is_taken;          // a branch or jump that this path takes
    bool can_fuse;          // with the branch that follows it
    bool is_exit;           // a branch that can leave the loop
    bool is_check;          // an exit that ends in a panic, an abort or a throw
    bool uses_vectors;      // has a vector register among its operands
    bool is_spill;          // reads or writes a fixed slot of the stack
    bool has_fixed_divisor; // divides by the same value in every iteration
    enum model_walk walk;
    uint32_t stream;        // its place among the path's streams, unless it touches no memory
    uint8_t memory_operand; // its place in x86_insn.operands, likewise
    uint8_t input_count;
    struct model_input inputs[MODEL_INPUT_LIMIT];
};

VEC_TYPE(model_insn_vec, struct model_insn);

// Declares `input` as a pointer to each input of an instruction in turn.
#define model_foreach_input(input, insn)                   \
    for (const struct model_input *input = (insn)->inputs; \
         input < (insn)->inputs + (insn)->input_count; input++)

// Accesses that lie close together and move together.
struct model_stream {
    enum model_walk walk;
    int64_t stride;      // bytes an iteration, for a unit or strided walk
    uint32_t used_bytes; // of each stride; else of each visit
    uint32_t loads;
    uint32_t stores;
    uint32_t first_insn; // its place in the path
};

// How much of one kind of work is done in vectors. Loop control is left out.
struct model_vector_use {
    uint32_t count;
    uint32_t packed; // of those
    uint32_t bytes;  // the sum of their widths
};

// What one iteration does. Counts are of instructions, but for flops and bytes.
struct model_mix {
    uint32_t flops; // an FMA counts 2 for each lane
    uint32_t load_bytes;
    uint32_t store_bytes;
    uint32_t adds; // these five are floating-point
    uint32_t multiplies;
    uint32_t fmas;
    uint32_t divisions;
    uint32_t roots;
    uint32_t integer_divisions;
    uint32_t conversions;
    uint32_t x87;
    uint32_t gathers; // and scatters
    uint32_t calls;
    uint32_t spill_loads;
    uint32_t spill_stores;
    uint32_t data_branches; // that depend on data, not on a count
    uint32_t data_exits;    // those of them that can leave the loop, checks apart
    uint32_t checks;
    uint32_t code_bytes;
    uint32_t unroll; // copies of the source's body, apart from vector lanes; inferred
    struct model_vector_use all, vector_loads, vector_stores, vector_adds, vector_multiplies;
};

// The share that is packed, and the share of vectors of `vector_bytes` that is filled. NAN where
// there is no such work.
double model_vector_ratio(const struct model_vector_use *use);
double model_vector_efficiency(const struct model_vector_use *use, double vector_bytes);

// One way from the header back to it, as if every iteration took it.
struct model_path {
    struct model_insn_vec insns; // in the order run
    VEC(struct model_stream) streams;
    struct model_mix mix;
};

struct model_loop {
    uint64_t address;
    // The likeliest first, and at most MODEL_PATH_LIMIT. There is none only if the loop's code
    // does not decode.
    VEC(struct model_path) paths;
    double path_count; // of all that there are
    // The share of the samples that lie on the main path. NAN without samples.
    double main_share;
};

// Says how many samples, or how much time, the instruction at an address has.
struct model_weights {
    double (*at)(const void *context, uint64_t address);
    const void *context;
};

// `weights` may be NULL: then the likeliest path is that with the fewest calls and taken branches.
struct model_loop *model_loop_create(const struct x86_loops *loops, uint32_t loop,
                                     const struct model_weights *weights);
void model_loop_destroy(struct model_loop *loop);
DEFINE_AUTO_PTR(struct model_loop, model_loop_destroy)

// NULL if it has none.
static inline const struct model_path *model_main_path(const struct model_loop *loop)
{
    return loop->paths.count ? loop->paths.items : NULL;
}

// For a stream whose step is known only at run time, once it has been measured.
void model_path_set_stride(struct model_path *path, uint32_t number, int64_t stride);

// "fixed", "unit", "strided", "variable" or "irregular"; NULL for none.
const char *model_walk_name(enum model_walk walk);
