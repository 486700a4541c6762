// Some programs are harmed by even a moment's tracing. Their executable files give them away.
#pragma once

#include <sys/types.h>

#include "base/map.h"

struct trace_hazard {
    // Why the process must not be traced, and any remedy, in words that follow a colon; or NULL.
    const char *reason;
    // It can call ptrace, and would find its descendants taken.
    bool may_trace;
    // It has ThreadSanitizer or MemorySanitizer, which die if they find a large foreign mapping.
    bool claims_addresses;
};

struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t change_time;
};

// What is known of each executable. A zeroed cache is empty and ready to use.
MAP_TYPE(trace_hazard_cache, struct file_identity, unsigned);

// For the program that a process runs now. `pid` may be any thread's id.
struct trace_hazard trace_hazard_of(struct trace_hazard_cache *cache, pid_t pid);

// Why a process must not be traced, for its own sake or because an ancestor up to `root` may
// want to trace; or NULL.
const char *trace_hazard_in_family(struct trace_hazard_cache *cache, pid_t pid, pid_t root);
