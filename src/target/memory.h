// Reads the memory of another process, which need not be stopped or traced. It takes the same
// permission as tracing does.
#pragma once

#include <sys/types.h>

#include "base/macros.h"

// Gives the number of bytes read, which is short where readable memory ends, and 0 on failure.
// `pid` may be any thread's id.
size_t memory_read(pid_t pid, uint64_t address, void *buffer, size_t size);
