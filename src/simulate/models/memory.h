// The models' code and state in the simulated program, as its supervisor sees them.
//
// The supervisor maps three things into the program: the code, one shared state for the process,
// and one state for each thread. States are page-aligned, start as zeros, and are read and written
// here through payoff's own mapping of the same memory. They are large and sparse, so they must be
// backed only where touched, and a thread's should be released once it has been collected.
#pragma once

#include <sys/types.h>

#include "runtime/models/trace.h"
#include "simulate/models/plan.h"

// Position-independent and read-only, for any address that is a multiple of 64. It begins with
//
//     void drain(void *thread_state, uint32_t chunk, uint32_t entry_count);
//
// which feeds a chunk of the trace to the models, after which that may be filled again. It is a
// System V function that also preserves every vector and mask register, MXCSR and the x87 state. It
// needs DF clear and MODELS_STACK_SIZE bytes of stack, makes no system call, uses neither %fs nor
// %gs, and never waits long for another thread. It is not reentrant.
const uint8_t *models_code(size_t *size);
#define MODELS_STACK_SIZE (16 * KIB)

size_t models_shared_size(const struct models_plan *plan);
void models_shared_init(const struct models_plan *plan, void *shared);

// The share of the last level's ways that hold a line.
double models_shared_fill(const struct models_plan *plan, const void *shared);

// Tells the TLB model where the process can have huge pages. Call it after the process has made,
// moved or advised a mapping of 2 MiB or more. Does nothing without that model.
void models_shared_find_huge_pages(const struct models_plan *plan, void *shared, pid_t pid);

// A thread's state begins with its `struct trace`. `shared_address` is where the program sees the
// shared state, and `thread_id` is any number but 0 that no other thread of the process has had.
size_t models_thread_size(const struct models_plan *plan);
void models_thread_init(const struct models_plan *plan, void *thread, uint64_t shared_address,
                        uint32_t thread_id);

// A uint8_t at this offset in a thread's state. While it is not 0, a drain warms the models and
// counts nothing. Drain before changing it.
#define MODELS_MUTED_OFFSET sizeof(struct trace)

// Turns off and on the locality model, which is much the slowest. The plan must have it.
void models_thread_set_locality(void *thread, bool is_on);

// Drains in payoff itself, while the thread does not.
void models_thread_drain(void *thread, void *shared, uint64_t chunk, uint64_t entry_count);

struct site_counts {
    uint64_t counts[SITE_COUNTERS];
    enum {
        STRIDE_UNKNOWN,
        STRIDE_REGULAR,
        STRIDE_IRREGULAR
    } stride_kind;
    int64_t stride; // in bytes, if regular
    uint64_t steps; // from one access to the next, on which that rests
};

// Calls `visit` for each site that has counts, and resets them. The thread must not be draining.
typedef void site_visitor(void *context, uint32_t site, const struct site_counts *counts);
void models_thread_collect(void *thread, site_visitor *visit, void *context);

// Runs of one branch that went the same way about equally often.
struct site_streaks {
    bool is_taken;
    bool is_first; // the site's first, which may have begun before the simulation did
    uint64_t length;
    uint64_t count;
};

// Likewise. There are streaks only with the branch model. `visit` may be NULL.
typedef void streak_visitor(void *context, uint32_t site, struct site_streaks streaks);
void models_thread_collect_streaks(void *thread, streak_visitor *visit, void *context);
