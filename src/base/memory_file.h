// A stream whose bytes stay in memory, so that a failure half way leaves nothing half written.
#pragma once

#include "base/error.h"

// Must stay where it is while it is open.
struct memory_file {
    FILE *stream;
    char *bytes; // complete once it is closed
    size_t size;
};

MUST_CHECK struct error *memory_file_open(struct memory_file *file);

// Returns `error`, which came of writing to it and may be NULL, or else any error in closing.
MUST_CHECK struct error *memory_file_close(struct memory_file *file, struct error *error);

// For a file that is zeroed or closed.
void memory_file_deinit(struct memory_file *file);
