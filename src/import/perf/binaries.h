// Finds the code that an earlier recording ran. Names from another build would be wrong, so a file
// is used only if its build id is the recorded one or, failing that, if it is no newer than the
// recording and has the same inode.
#pragma once

#include "import/job.h"
#include "import/perf/header.h"

// Both are borrowed.
struct binaries {
    const struct import_job *job;
    const struct perf_header *header;
};

// A code_archive's function. Its context is a `struct binaries`.
MUST_CHECK struct error *binaries_open(void *context, const struct code_mapping *mapping,
                                       struct image **image);

// Whether `mapping` is of the kernel that runs now, at the address that it has now.
bool binaries_is_running_kernel(const struct binaries *binaries,
                                const struct code_mapping *mapping);
