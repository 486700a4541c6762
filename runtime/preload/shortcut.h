// malloc() and free() themselves. Each makes one test, and jumps to the real function or else to
// the one here that tracks the block.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Defined by allocator.c.
void *pass_on_malloc(size_t size);
void *track_malloc(size_t size);
void track_free(void *block);

// Sends the blocks that need no tracking straight to these. Call it while there is one thread.
void shortcut_aim(void *real_malloc, void *real_free);

// Whether calling `function` leads to this library's malloc().
bool shortcut_is_malloc(const void *function);
