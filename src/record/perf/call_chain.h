// The frames in the chain of addresses that the kernel puts in a sample. Both functions append
// innermost first.
#pragma once

#include "catalog/maps/unwind.h"
#include "record/perf/record.h"

// For a sample in the kernel. Appends at least the sampled place.
void call_chain_add_kernel(const struct perf_sample *sample, struct frame_vec *frames);

// The user's part comes from the processor's record of calls or else from frame pointers, so it is
// cut at the first address that is in no code.
// Returns whether it seems to reach the root.
bool call_chain_add_user(const struct perf_record *record, struct address_space *space,
                         struct frame_vec *frames);
