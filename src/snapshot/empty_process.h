// Makes the process that a snapshot's memory is copied into.
//
// A fork keeps the program's executable busy, and passes for the program, until it executes
// another. So the copy is a process that has executed an empty program, made up for the purpose. It
// has the original's identity as a user, its limits, and its vDSO and heap at the same addresses.
#pragma once

#include "snapshot/snapshot.h"

#define SPARE_SIZE (512 * KIB)

// Fills in the snapshot's `copy`, `pid` and `scratch`, given its `maps`. `spare` is SPARE_SIZE
// bytes of the fork that are not among those, and is all that the copy has besides the vDSO.
MUST_CHECK struct error *empty_process_create(struct snapshot *snapshot, struct injector *fork,
                                              uint64_t spare);

// Gives a thread of a fork of the copy the vector registers and controls of a frozen one.
bool empty_process_load_xstate(const struct snapshot *snapshot, struct injector *thread,
                               const struct frozen_thread *frozen);

// Whether the kernel provides this mapping, so that it is not to be copied.
bool empty_process_has_mapping(const struct mapping *mapping);

// Gives a fork the name and the arguments of a copy.
void empty_process_lend_name(const struct snapshot *snapshot, struct injector *fork,
                             uint64_t spare);
