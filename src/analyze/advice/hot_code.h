// The facts of one loop, apart from the loops within it, or of the part of a function that is in no
// loop: its instructions, the model, the experiments, the simulation, the build, and the diagnosis
// that follows from those. What is not known is NAN or NULL.
#pragma once

#include "analyze/advice/facts.h"
#include "analyze/loops/compiler.h"
#include "analyze/loops/measured.h"
#include "base/granules.h"
#include "model/what_if.h"
#include "x86/dataflow.h"

struct hot_insn {
    uint32_t index; // in the graph
    struct x86_insn insn;
    struct x86_traits traits;
    double time;
};

// The instruction at which most of one kind of loss arises. Its frame is 0 if none is known.
struct culprit {
    uint32_t frame;
    uint32_t datum;
    double share; // of the code's time
};

// Which limits cost how much, and where.
struct diagnosis {
    enum basis basis;             // with none, all the time is put down to the core
    double parts[WHY_PART_COUNT]; // they add up to 1
    struct culprit branch;
    struct culprit access;
};

struct hot_code {
    struct facts *facts;
    uint32_t function;
    uint32_t loop;      // in the run; 0 outside loops
    struct place place; // the loop's statement, or else the hottest of the user's lines
    uint32_t process;
    bool is_whole_function; // then `loop` is its hottest
    const struct code_rows *rows;
    double time; // 0 in a binary that was not run

    const struct stored_code *stored;
    VEC(struct hot_insn) insns; // empty if they were not stored, or are too many
    uint32_t index;             // in the stored code's forest, or X86_NONE
    struct x86_dataflow *flow;
    struct compiler compiler;

    struct model_loop *model;
    const struct model_path *path; // the main one, of an innermost loop
    struct model_estimate estimate;
    bool has_open_strides; // that the compiler did not know, and that were measured

    struct measured_loop measured;
    const struct loop_behaviour *seen;
    struct why_code replayed;
    double trips;         // iterations for each entry
    double cycles;        // of an iteration: as measured, or else as modelled and diagnosed
    unsigned level;       // of the cache that its data come from, or LEVEL_MEMORY; 0 if unknown
    double memory_cycles; // that streaming an iteration's data from there takes; 0 for L1

    struct diagnosis diagnosis;
};

// `key` is a code_key().
void hot_code_init(struct hot_code *code, struct facts *facts, uint64_t key);
void hot_code_deinit(struct hot_code *code);

// A view of these rows of the code's function, with the diagnosis of all that function. It borrows
// from the code, and needs no deinitialising.
struct hot_code hot_code_widen(const struct hot_code *code, const struct code_rows *rows);

// The user's place of an instruction.
struct place hot_code_place_at(const struct hot_code *code, uint64_t address);

// The nearest of the user's loops that the code is in or is called from; or else its own place.
struct place hot_code_calling_loop(const struct hot_code *code);

// NULL if it is not one of the code's.
const struct hot_insn *hot_code_insn_at(const struct hot_code *code, uint64_t address);

// Whether the samples leave room for a good part of the iterations to go another way than the main.
bool takes_many_paths(const struct model_loop *model);

// Whether each of its accesses is likely to fall on another line.
bool stream_is_scattered(const struct model_stream *stream);

// Whether a path's accesses advance, and skip so little that vectors could make them.
bool walks_through_neighbours(const struct model_path *path);

// Whether an address comes from what the iteration before loaded, as in a list or a tree.
bool follows_links(const struct model_path *path);

// traffic.c

// The nearest cache that holds so many bytes, or LEVEL_MEMORY; 0 if unknown.
unsigned level_holding(const struct machine_profile *machine, double bytes);

// The level that the code's data come from.
unsigned traffic_level(const struct hot_code *code);

// The bytes that an iteration brings in from a level, or from beyond it.
double traffic_bytes(const struct hot_code *code, unsigned level);

// The cycles that so many of the code's bytes take at the full bandwidth of a level.
double traffic_cycles(const struct hot_code *code, double bytes, unsigned level);

typedef bool group_test(const struct run_access_group *group);

// Whether its addresses take no even steps.
bool group_is_scattered(const struct run_access_group *group);

// Of the groups that pass, the one whose own DL1 gained most or, failing that, that has most time
// and data. NULL if none passes. With no test, all do.
const struct run_access_group *costliest_group(const struct hot_code *code, group_test *test);

// The variant that keeps this group's data in L1, if it was timed whole; or NULL.
const struct run_variant *group_in_l1(const struct hot_code *code,
                                      const struct run_access_group *group);

// diagnosis.c

// Needs all the other facts, but for `cycles` where they were not measured.
struct diagnosis diagnosis_of(const struct hot_code *code);

// The branch that the simulator missed most, with its part of the `share` that they all cost.
struct culprit simulated_branch(const struct hot_code *code, double share);

// What the simulator counted in the code, with or without the functions that it calls.
struct frame_counts hot_code_counts(const struct hot_code *code, bool with_callees);

// The share of the time that so many mispredictions take, in code that was not timed.
double misprediction_share(const struct facts *facts, struct frame_counts counts);
