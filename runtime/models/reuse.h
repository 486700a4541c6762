// Reuse distances: how many other lines were used since a line was last used.
//
// Each use takes the next tick of a clock, and a bitmap marks the ticks that are still some line's
// latest. A distance is then a count of marks. When the clock runs out, the older lines are
// forgotten and the rest renumbered. A zeroed stack is empty.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Every distance below this is found.
#define REUSE_DEPTH 16384
#define REUSE_TICKS (2 * REUSE_DEPTH)
#define REUSE_SLOT_BITS 16
#define REUSE_BLOCK_TICKS 512

#define REUSE_FORGOTTEN UINT32_MAX

struct reuse_stack {
    uint32_t now;
    uint16_t block_marks[REUSE_TICKS / REUSE_BLOCK_TICKS]; // how many in each block
    uint64_t marks[REUSE_TICKS / 64];
    uint64_t lines[REUSE_TICKS];
    uint16_t slots[1 << REUSE_SLOT_BITS]; // an open hash table of each line's tick, plus 1
};

// Uses the line, and gives its distance, or REUSE_FORGOTTEN if it is new or was too long ago.
// Counting takes time, so unless `wants_distance` any other distance is given as 0.
uint32_t reuse_stack_use(struct reuse_stack *stack, uint64_t line, bool wants_distance);

// The baseline processor has no instruction for this, and the models have no library.
static inline uint32_t count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    bits = (bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f;
    return (uint32_t)(bits * 0x0101010101010101 >> 56);
}
