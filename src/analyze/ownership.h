// Which frames are the user's own, so that advice points at code that they can change.
//
// A frame is theirs if its source is. Without lines, it is theirs unless it is a language
// runtime's. Programs and libraries that came with the system count only in a run that has
// nothing else: so `make test` is not advised on its compiler, but `xz` is advised on.
#pragma once

#include "analyze/place.h"

// Set `run`, and leave the rest zeroed.
struct ownership {
    const struct run *run;

    // These are for code with no lines, and are worked out on first use.
    bool *has_function;       // by id
    struct id_map has_inline; // by the address of its name, if it has lines elsewhere
};

void ownership_deinit(struct ownership *ownership);

// Whether a place is the user's itself, and not only inlined into their code. So are those that
// stand for no code, such as [idle], and the code that a JIT compiled for them.
bool ownership_has(struct ownership *ownership, const struct place *place);

// For each stack by id, the innermost of it and its callers that is the user's, or 0.
// The caller frees the array.
uint32_t *find_own_stacks(const struct run *run);
