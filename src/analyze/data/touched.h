// Names the data that some code touches, for findings: "accounts", "b and c", "the heap block from
// main (grid.c:40)".
#pragma once

#include "base/strbuf.h"
#include "run/run.h"

// Each appends at most three names, the costliest first, and returns how many. With 0, nothing is
// known and `names` is unchanged.

// For instructions of a function, by their addresses.
size_t data_name_instructions(const struct run *run, uint32_t function, const uint64_t *addresses,
                              size_t count, struct strbuf *names);

// For a loop, without the loops within it.
size_t data_name_loop(const struct run *run, uint32_t loop, struct strbuf *names);

// The same for one datum; false if it has no name.
bool data_name_datum(const struct run *run, const struct run_datum *datum, struct strbuf *name);
