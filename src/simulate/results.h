// What one thread has counted, read from its state once it has stopped.
#pragma once

#include <sys/types.h>

#include "runtime/guest/state.h"
#include "simulate/translate/inventory.h"

// A block that was left early, for a fault.
struct block_exit {
    uint32_t context;
    uint32_t block;
    uint32_t done; // of its instructions
};

MAP_TYPE(block_exit_map, struct block_exit, uint64_t);

// It, and the inventory, last only as long as the call that it is passed to.
struct sim_results {
    pid_t pid;
    pid_t tid;
    uint32_t space; // tells apart the programs that one process runs
    const char *process_name;
    const char *command;
    const char *thread_name;

    const struct inventory *inventory;
    struct guest_thread *guest;
    const struct block_exit_map *exits;
    const struct sim_banks *banks; // if it has called a marker, all its counts are here instead
};

// One instruction in one context. Without the calls model, that is always GUEST_ROOT_CONTEXT.
struct sim_count {
    uint32_t instruction;
    uint32_t context;
    uint64_t executions;
    uint64_t not_taken; // if it is a conditional branch
    uint64_t extra;     // see enum extra_work
};

VEC_TYPE(sim_count_vec, struct sim_count);

// Gives the instructions that ran, in order of context, origin and address.
void sim_results_counts(const struct sim_results *results, struct sim_count_vec *counts);

void sim_sort_counts(const struct inventory *inventory, struct sim_count_vec *counts);

// The same order, for finding a place among the counts.
int sim_compare_places(const struct sim_instruction *a, const struct sim_instruction *b);

// Visits each site at which the models counted something. It can be done only once.
typedef void sim_site_visitor(void *context, struct sim_site site, uint32_t calling_context,
                              const struct site_counts *counts);
void sim_results_sites(const struct sim_results *results, sim_site_visitor *visit, void *context);

struct sim_streaks {
    uint32_t instruction;
    uint32_t context;
    struct site_streaks streaks;
};

VEC_TYPE(sim_streak_vec, struct sim_streaks);

// Appends those of the conditional branches, in order of instruction. It can be done only once.
void sim_results_streaks(const struct sim_results *results, struct sim_streak_vec *streaks);

// Gives the call instruction that began a context, and replaces the context with that in which
// the call was made. 0 for the root and for GUEST_TRUNCATED_CONTEXT.
uint32_t sim_results_caller(const struct sim_results *results, uint32_t *context);

// Sets all the counts to zero. The models stay warm.
void sim_results_reset(const struct sim_results *results);
