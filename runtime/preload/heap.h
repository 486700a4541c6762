// The records by which the library reports heap blocks. Not every block is tracked: one that is
// stands for `weight` bytes of allocations from its site, which is its size if it was sure to be.
#pragma once

#include <stdint.h>

#define HEAP_STACK_DEPTH 24

// Blocks from this size on are tracked exactly, unless they come by the thousand a second.
#define HEAP_LARGE_BLOCK (32 * 1024)

struct heap_allocation {
    uint64_t address;
    uint64_t size;
    uint64_t weight;
    uint64_t depth;
    uint64_t returns[HEAP_STACK_DEPTH]; // return addresses, innermost first
};

struct heap_release {
    uint64_t address;
};

// The process has begun a program whose heap is tracked.
struct heap_start {
    uint64_t entry; // the program's live entry point
};
