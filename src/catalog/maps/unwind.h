// Turns a thread's registers and stack into frames, by the unwind rules in the mapped files.
// A walk that cannot be sure of the next frame stops: a short stack is better than a wrong one.
#pragma once

#include "base/vec.h"
#include "binary/cfi.h"
#include "catalog/maps/spaces.h"

VEC_TYPE(frame_vec, struct raw_frame);

struct stack_reader {
    // Gives the 8 bytes at `address` as they were when the registers were taken, if it can.
    bool (*read)(void *context, uint64_t address, uint64_t *value);
    void *context;
};

#define UNWIND_ALL_REGS ((1u << X86_GPR_COUNT) - 1)

struct unwind_start {
    const struct x86_regs *regs;
    uint32_t known_regs; // a bit for each enum x86_gpr that holds a value; RSP must
    bool is_32_bit;      // such code is not unwound, and a note says so
    struct address_space *space;
    struct stack_reader stack;
};

// Appends the frames, innermost first: always at least one. Returns whether they reach the root.
bool unwind_stack(const struct unwind_start *start, struct frame_vec *frames);

// The same, a frame at a time. A walk may be copied, and may go on with another reader.

struct unwind_walk {
    struct address_space *space;
    struct stack_reader stack;
    struct cfi_frame frame;
    struct code_place place; // of cfi_frame_address(&frame)
    bool is_32_bit;
    unsigned depth;
    unsigned stack_switches;
};

enum unwind_result {
    UNWIND_STEPPED,
    UNWIND_ROOT,
    UNWIND_UNREADABLE, // the reader lacks something that the step needs
    UNWIND_STUCK,      // no rule holds here, or it leads somewhere impossible
};

struct unwind_walk unwind_begin(const struct unwind_start *start);
struct raw_frame unwind_frame(const struct unwind_walk *walk);

// Moves to the caller. The walk changes only on UNWIND_STEPPED.
enum unwind_result unwind_step(struct unwind_walk *walk);
