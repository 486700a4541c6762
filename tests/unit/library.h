// Shared libraries for the tests of src/binary, built from tests/programs as the test runs.
#pragma once

#include "base/strbuf.h"

// A file in a folder of its own. library_deinit() removes both.
struct library {
    char *folder;
    char *path;
};

// Builds with gcc -g -O2 and `flags`.
struct library library_build(const char *source, const char *flags);
void library_deinit(struct library *library);

// The caller releases them.
struct strbuf library_bytes(const struct library *library);
