// Merges a tally's stacks into the tree of their inner tuples, from the root down. A tuple that
// follows itself is one step.
#pragma once

#include "analyze/query/tally.h"

struct path_step {
    uint32_t parent; // an earlier path
    uint32_t inner;
};

struct path_facts {
    uint32_t hash;
    bool is_light; // it stands for all the paths that go on from it too
};

MAP_TYPE(path_map, struct path_step, struct path_facts);

struct stack_paths {
    struct path_map paths; // the first is the empty one
    uint32_t *of_stack;
};

// Paths may end early where less than `least_share` of the sum in `slot` goes on. Then their number
// follows that share, and not the number of stacks. Deinitialise them even after an error.
MUST_CHECK struct error *stack_paths_init(struct stack_paths *paths, struct tally *tally,
                                          size_t slot, double least_share);
void stack_paths_deinit(struct stack_paths *paths);
