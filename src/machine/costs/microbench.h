// Wraps instructions in a loop with known registers and memory, and times it when the core is
// quiet. For one pinned thread. Private to this folder.
#pragma once

#include "x86/assembly.h"
#include "x86/regs.h"

// What the loop's body finds in the general registers. It may change rax, rcx, rdx and r8 to r14.
#define BENCH_BASE X86_RSI  // the scratch memory
#define BENCH_ZERO X86_RBP  // may be zeroed again
#define BENCH_SMALL X86_RBX // BENCH_SMALL_VALUE, which all the others start with too
#define BENCH_LARGE X86_R15 // about a thousand million
#define BENCH_SMALL_VALUE 1003

// Vector register 0 is zero, the others hold the pattern, and k1 is all ones.
#define BENCH_MASK 1

// Offsets in the scratch memory. No load follows a store to the same place in a 4 KiB page.
#define BENCH_AREA_BYTES 512
#define BENCH_FORM_LOADS 0
#define BENCH_PROBE_LOADS 1024
#define BENCH_FORM_STORES 2048
#define BENCH_PROBE_STORES 3072

// What the memory and the vector registers are filled with.
struct bench_data {
    uint64_t pattern;
    unsigned vector_bytes; // how much of each register
};

#define BENCH_PLAIN_DATA ((struct bench_data){ BENCH_SMALL_VALUE, 16 })

struct microbench {
    unsigned extensions;
    unsigned filler;        // which mixture of instructions issues fastest
    double slot;            // the cycles that each of those takes
    struct assembly canary; // a loop of them, which slows when the core's other thread is busy
    double canary_cycles;
    uint64_t patience_ns;   // how much longer it will wait, in all, for that thread to rest
    size_t seat;            // counts its moves from CPU to CPU
    uint64_t moved;         // when it began to wait on this one
    unsigned confirmations; // timings of the fillers that agree with `slot`
    unsigned fast_canaries; // how many in a row have beaten it
    bool is_outpaced;       // so many did that the core must have been busy when `slot` was timed
    bool is_noisy;          // some timing since this was cleared could not be trusted
    _Alignas(4096) uint8_t scratch[4096];
};

// `known_width` is how many slots a cycle the core has issued before, or 0. A microbenchmark may
// move its thread to any usable CPU of the fast kind.
void microbench_init(struct microbench *bench, double known_width, uint64_t patience_ns);
void microbench_deinit(struct microbench *bench);

// Whether `slot` can be that of a core with no other thread at work.
bool microbench_has_full_width(const struct microbench *bench);

// Emits the `group`th repetition of what is to be timed.
typedef void bench_emitter(struct assembly *code, unsigned group, const void *context);

struct bench_plan {
    bench_emitter *emit;
    const void *context;
    struct bench_data data;
    // How many groups the loop holds. With 0, so many that its own branch does not count.
    unsigned groups;
    unsigned offset;   // of the loop from the start of a cache line
    bool is_sustained; // time it in long rounds: a core may hold heavy vector code back at first
};

// Cycles for each group; NAN if they cannot be encoded.
double microbench_time(struct microbench *bench, const struct bench_plan *plan);

// Emits instructions that take a slot each, and as little else as can be. `first` numbers them.
void microbench_fill(const struct microbench *bench, struct assembly *code, unsigned first,
                     unsigned count);

// Emits a branch that is not taken unless the carry flag is set.
void bench_emit_branch(struct assembly *code);
