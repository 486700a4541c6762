// Reads the memory of another process, which need not be stopped or traced. It takes the same
// permission as tracing does.
#pragma once

#include <sys/types.h>

#include "base/macros.h"

// Gives the number of bytes read, which is short where readable memory ends, and 0 on failure.
// `pid` may be any thread's id.
size_t memory_read(pid_t pid, uint64_t address, void *buffer, size_t size);

#define STACK_WINDOW_SIZE (8 * KIB)

// The piece of a thread's stack that was read last.
struct stack_window {
    pid_t tid;
    uint64_t start;
    size_t size;
    uint8_t bytes[STACK_WINDOW_SIZE];
};

// Forgets what the window held.
void stack_window_open(struct stack_window *window, pid_t tid);

// Reads 8 bytes through the struct stack_window that `context` points to.
bool stack_window_read(void *context, uint64_t address, uint64_t *value);
