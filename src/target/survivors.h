// Finds the descendants that a program has left running. An orphan keeps no trace of its parent, so
// unless the collector heard of every fork, they are told by what they have in common with payoff.
#pragma once

#include "target/program.h"
#include "target/tree.h"

// Call it once the program has ended. `born` holds every descendant's id, or is NULL.
void survivors_list(const struct program *program, const struct pid_set *born,
                    struct pid_vec *survivors);

// A note that names them and offers --follow, for the caller to free; or NULL if there are none.
char *survivors_describe(const struct pid_vec *survivors);
