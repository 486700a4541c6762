// The whole of a file or a pipe, mapped for reading. A zeroed input may be deinitialised.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct input {
    struct cursor bytes;
    int64_t modified; // in seconds since 1970; for a pipe, when it ended
    struct mapping_guard *guard;
};

// "-" is standard input.
MUST_CHECK struct error *input_open(const char *path, struct input *input);
void input_deinit(struct input *input);
