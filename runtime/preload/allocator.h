// Stands in for the allocator, and tells payoff of the blocks that the heap sampler picks. C++,
// Fortran and Rust allocate through malloc() and its kin too. For any other block, a call goes
// straight on to the real function, and leaves no frame on the stack.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// False if the executable has a malloc() of its own, which no library can stand in for.
bool allocator_is_in_use(void);

// For another way to allocate, which may or may not end in malloc(): take a mark before the call,
// and pass it on with the block, which is given back.
uint64_t allocator_mark(void);
void *allocator_adopt(void *block, size_t size, uint64_t mark);

// Call it before a block is released by any way but free().
void allocator_forget(void *block);
