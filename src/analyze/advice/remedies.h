// The remedies. Each reads the facts and adds proposals if it applies. To add one, write a function
// of one of these types, declare it here, and give it a row in advice.c.
#pragma once

#include "analyze/advice/flags.h"
#include "analyze/advice/proposal.h"
#include "analyze/advice/words.h"

// For one loop, or for the part of a function that is in none.
typedef void code_remedy(const struct hot_code *code, struct proposals *proposals);

code_remedy optimize;   // optimize.c
code_remedy swap_loops; // addresses.c
code_remedy pad_rows;
code_remedy align_data;
code_remedy shift_array;
code_remedy pack_records;   // layout.c
code_remedy use_huge_pages; // memory.c
code_remedy prefetch;
code_remedy reorder_nodes;
code_remedy split_streams;
code_remedy work_in_blocks;
code_remedy remove_branch; // branches.c
code_remedy vectorize;     // vectors.c
code_remedy search_in_blocks;
code_remedy split_reduction; // chains.c
code_remedy keep_in_register;
code_remedy interleave;
code_remedy avoid_division; // arithmetic.c
code_remedy flush_subnormals;
code_remedy keep_one_precision;
code_remedy lighten_loop;
code_remedy fix_trip_count; // short_loops.c
code_remedy inline_calls;   // small_calls.c
code_remedy foresee_target;

// For what is spread over the program, or lies outside its code.
typedef void program_remedy(struct facts *facts, struct proposals *proposals);

program_remedy avoid_library_calls; // libraries.c
program_remedy avoid_rescanning;    // quadratic.c
program_remedy avoid_page_faults;   // kernel.c
program_remedy avoid_system_calls;
program_remedy unshare_lines;    // sharing.c
program_remedy busy_the_threads; // threads.c
program_remedy keep_threads;     // waits.c
program_remedy overlap_input;
program_remedy overlap_messages;

// Where no remedy applies: proposes the diagnosis of `code` with its bound, or notes that the code
// is at the machine's limit, or proposes `unexplained`.
code_remedy explain; // explain.c

// Code that was built without optimisation says nothing of the program as it could be, so no other
// remedy is asked.
bool is_unoptimized(const struct hot_code *code);

// What remedies and explanations have in common.

// Without a type, a longer step is more likely a row's than a record's.
#define LARGEST_RECORD 4096

#define BRANCH_FREE_ADVICE                                                                       \
    "Do the work of both outcomes, and choose by arithmetic, a table or a conditional move, as " \
    "in "                                                                                        \
    "`out[n] = x; n += x > limit;`. Or sort the data, so that the branch goes one way for long."

#define INDIRECT_BRANCH_ADVICE                                                                   \
    "Group the items by kind, so that the same code runs many times in a row; or, if the cases " \
    "differ only in their data, look those up in a table. A switch would be guessed no better."

// branches.c. The first also moves the proposal to the branch's line.
void say_branch(struct proposal *proposal, const struct hot_code *code, uint32_t frame);
bool branch_leaves_loop(const struct hot_code *code, uint32_t frame);

// kernel.c. Memory that is kept must be faulted in however seldom the allocator is called, so those
// faults are not the allocator's.
bool keeps_its_memory(const struct run *run);

// memory.c
void say_access(struct proposal *proposal, const struct hot_code *code, uint32_t frame);
void advise_prefetch(struct proposal *proposal, const struct hot_code *code);
bool walks_list(const struct hot_code *code);

// The costliest group of a timed loop that takes most of its data in order, from beyond L2; or
// NULL.
const struct run_access_group *streamed_group(const struct hot_code *code);

// chains.c
bool is_bound_by_chain(const struct hot_code *code);
bool chain_is_reduction(const struct hot_code *code);
const char *words_of_chain(const struct hot_code *code);

// What lets the compiler reorder the loop's floating-point reductions; NULL if it has none.
const char *advise_simd_reduction(const struct hot_code *code);

// vectors.c. As propose(), for a fix that leaves the loop walking through consecutive elements. The
// vectors that this allows are added, as a second step if they need flags or a pragma. A swap of
// loops leaves no reduction in the inner one.
struct proposal *propose_consecutive(struct proposals *proposals, const struct hot_code *code,
                                     const char *cause, struct forecast scalar, bool is_swap);

// The loop of the same statement that uses vectors and hardly runs, or 0.
uint32_t unused_vector_version(const struct hot_code *code, double *lanes);

// A wait, whose cost is elapsed time.
struct delay {
    const char *cause;
    uint32_t frame; // the user's
    uint32_t process;
    double elapsed; // that it affects
    double saving;
    uint32_t line;      // if it is not the frame's
    bool is_fixed_cost; // it would not shrink if the program's own code were faster
};

// Its gain is a bound. NULL if that is too small, or no code of the user's is involved.
struct proposal *propose_delay(struct proposals *proposals, const struct facts *facts,
                               struct delay delay); // waits.c

// The costliest of the user's functions by `times`, which is indexed by context, with all its time.
struct delay costliest_function(const struct facts *facts, const double *times, uint32_t *context);

// One with only its place filled in: the user's frame at which the thread worked most.
struct delay delay_at_thread(const struct thread_study *study, uint32_t thread);
