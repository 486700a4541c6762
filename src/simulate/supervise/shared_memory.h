// The memory that payoff shares with one simulated address space: the code cache, the models'
// shared state, and a slot for each thread. It is one sparse file with no name, mapped far from
// where the kernel puts the program's own mappings. A child of fork does not inherit it.
#pragma once

#include "base/vec.h"
#include "runtime/guest/state.h"
#include "simulate/models/memory.h"

struct shared_memory {
    int fd;
    uint64_t
        address; // of the whole, and so of the code cache, in the program; 0 if it is not there
    size_t size;
    uint8_t *front; // payoff's mapping of all but the slots, or NULL
    size_t front_size;
    size_t slot_size;
    uint32_t slot_limit;
    uint32_t slots_used;
    struct u32_vec free_slots;
};

struct thread_slot {
    uint32_t index;
    uint64_t address;           // in the program
    struct guest_thread *guest; // in payoff
};

// `tid` must be fit for injection: see target/inject.h.
MUST_CHECK struct error *shared_memory_init(struct shared_memory *memory,
                                            const struct models_plan *plan, pid_t tid);
void shared_memory_deinit(struct shared_memory *memory);

// Takes it out of the program again.
void shared_memory_withdraw(struct shared_memory *memory, pid_t tid);

// Frees the code cache's pages. No thread may run there again.
void shared_memory_drop_code(struct shared_memory *memory);

// The models' shared state, in payoff and in the program.
void *shared_memory_models(const struct shared_memory *memory);
uint64_t shared_memory_models_address(const struct shared_memory *memory);

// A slot starts as zeros.
MUST_CHECK struct error *shared_memory_claim(struct shared_memory *memory,
                                             struct thread_slot *slot);
void shared_memory_release(struct shared_memory *memory, struct thread_slot *slot);
