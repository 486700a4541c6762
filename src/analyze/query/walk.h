// What each frame of a run's stacks stands for: the values of some keys at each of its places.
// With a breakdown's stacks, that is enough to group costs by those keys.
#pragma once

#include "analyze/query/keys.h"
#include "analyze/query/tuples.h"

enum walk_kind {
    WALK_INLINES, // from the innermost inlined call out to the compiled function
    WALK_LOOPS,   // from the innermost loop out, in the compiled function
};

struct walk_key {
    const char *title;
    struct key *key;
};

// A compiled function goes by its full name, under `function` and `inline` alike, and `name` has
// its plain one.
struct walk {
    struct settings settings;
    struct key_table key_table;
    VEC(struct walk_key) keys;
    struct tuples tuples;
    struct u32_vec sizes; // by frame: its steps; none if it is on no stack
    struct u32_vec steps; // tuples, for each frame in turn
};

// Borrows the run. Deinitialise the walk even after an error.
MUST_CHECK struct error *walk_init(struct walk *walk, const struct run *run, enum walk_kind kind);
void walk_deinit(struct walk *walk);
