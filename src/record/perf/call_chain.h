// The frames in the chain of addresses that the kernel puts in a sample. They are appended
// innermost first.
#pragma once

#include "catalog/maps/unwind.h"
#include "record/perf/record.h"

// For a sample in the kernel. Appends at least the sampled place.
void call_chain_add_kernel(const struct perf_sample *sample, struct frame_vec *frames);

// Where the user's code was interrupted; 0 if the chain has no part for it.
uint64_t call_chain_interrupted(const struct perf_sample *sample);

// The user's part comes from the processor's record of calls or else from frame pointers, so it is
// cut at the first address that is in no code.
// Returns whether it seems to reach the root.
bool call_chain_add_user(const struct perf_record *record, struct address_space *space,
                         struct frame_vec *frames);
