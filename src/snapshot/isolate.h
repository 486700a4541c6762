// Cuts payoff's clones off from what they share with the original, apart from memory.
#pragma once

#include "snapshot/snapshot.h"

// The flags for clone() that isolate_descriptors() expects.
uint64_t isolate_clone_flags(void);

// Closes them all.
MUST_CHECK struct error *isolate_descriptors(struct injector *clone);

// Takes a fork out of the original's session and folder, and makes it the first choice of the
// out-of-memory killer. Gives SPARE_SIZE bytes of it, at addresses that the original does not use.
MUST_CHECK struct error *isolate_identity(struct injector *fork, uint64_t *spare);
