// A copy of a loop, altered by a plan, between stubs that keep a tally in the thread's workspace.
// It is entered in place of the header, and leaves for wherever the original would.
//
// The copy's header has the original's address modulo 64, and REF has the original's very bytes
// but for the distances in them.
#pragma once

#include "measure/variants/plan.h"
#include "snapshot/trial.h"

enum copy_kind {
    COPY_TIMED,      // adds up the time and the iterations of each instance
    COPY_COUNTING,   // likewise, but counts iterations itself, which is exact and a little slower
    COPY_ACCESS_LOG, // a timed one that also records its addresses in the thread's ring
    COPY_BATCHED,    // counts only its entries
};

// Where code is added in a trial.
struct code_space {
    struct trial_area area;
    size_t used;
    unsigned copy_count;
};

struct copy {
    uint64_t entry;
    unsigned tally; // its place in a workspace
    int64_t step;   // the tally's progress in one iteration

    // Writing `leave` over `header` makes a thread go, at its next iteration, to the copy that its
    // workspace names. A batched copy has no need, and its `header` is NULL.
    void *header;
    uint16_t stay;
    uint16_t leave;
};

// Enough for MOST_COPIES copies.
size_t code_space_size(const struct subject *subject);

MUST_CHECK struct error *copy_make(struct code_space *space, const struct plan *plan,
                                   enum copy_kind kind, struct copy *copy);

// The code that takes threads from the original to the copies.
struct junction {
    uint8_t hook[HOOK_SIZE];     // to be written over the header
    uint64_t park;               // a "copy" that only waits for the workspace to name another
    uint64_t bridges[HOOK_SIZE]; // for a thread that is stopped so many bytes into the hook
};

MUST_CHECK struct error *junction_make(struct code_space *space, const struct subject *subject,
                                       struct junction *junction);
