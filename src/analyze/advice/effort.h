// Counts the instructions that do a source's own work, against all that the compiler made of it.
// This is a rough guide to time, for code that the loop model cannot take: nests, and calls.
#pragma once

#include "analyze/loops/evidence.h"

// How far off a gain from counting may be.
#define COUNTING_ERROR 1.5

struct effort {
    double all;
    double work;      // arithmetic, and accesses to anything but the stack
    double branches;  // conditional ones
    double sums;      // sums and choices of integers that seem to be neither counts nor addresses
    double shuffling; // calls, returns, copies between registers, and traffic on the stack
    double time;
    double dividing; // the part of that time that is charged to divisions and roots
};

struct effort effort_of_block(const struct evidence *evidence, const struct stored_code *code,
                              const struct x86_block *block);

// Adds the blocks of one of the run's loops that were sampled, `times` over; their time, once.
// Loop 0 is the rest of the function.
void effort_add_loop(struct effort *effort, const struct evidence *evidence,
                     const struct stored_code *code, uint32_t loop, double times);

// The time in a loop's own instructions.
double effort_time_in(const struct evidence *evidence, const struct stored_code *code,
                      uint32_t loop);

// An inner loop's part of one iteration of the loop around it. Those that lie side by side, as the
// copies of an unrolled one do, share that by their time.
struct effort effort_around(const struct evidence *evidence, const struct stored_code *code,
                            uint32_t loop);
