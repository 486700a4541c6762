// Coherence between the threads' private caches.
//
// No thread touches another's caches. A writer notes in a shared directory which bytes it wrote,
// and a thread that comes back to the line finds out there that its copy was invalidated. The
// sharing is true if it came for any of the bytes that others wrote meanwhile, and otherwise false.
#pragma once

#include "runtime/models/state.h"

#define DIRECTORY_BITS 18
#define COPY_BITS 14
#define REMEMBERED_EPOCHS 4

// A line that has been written. An epoch is a run of one thread's writes that no other has seen.
struct directory_entry {
    _Alignas(64) uint64_t line;
    uint64_t written[REMEMBERED_EPOCHS]; // bytes, by epoch modulo their number
    uint32_t epoch;
    uint32_t writer; // 0 once another thread has seen the epoch
    bool is_locked;
};

struct directory {
    struct directory_entry entries[1 << DIRECTORY_BITS];
};

// The epoch in which a thread last used each of its recent lines.
struct copies {
    struct copy {
        uint64_t line;
        uint32_t epoch;
    } lines[1 << COPY_BITS];
};

// Drops from the thread's caches what others have written, so call it just before the access.
void sharing_access(const struct drain *drain, uint64_t address, uint32_t tag);
