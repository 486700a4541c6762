// Keeps payoff alive when a mapped file shrinks on disk, as a rebuild can make it.
//
// The first guard installs a SIGBUS handler, which maps zeros over the lost part of a guarded
// range and passes every other signal on. Threads that read guarded bytes must not block SIGBUS.
// Thread-safe.
#pragma once

#include "base/macros.h"

struct mapping_guard;

struct mapping_guard *mapping_guard_create(const void *bytes, size_t size);

// Call it before unmapping the bytes.
void mapping_guard_destroy(struct mapping_guard *guard);

bool mapping_guard_has_fired(const struct mapping_guard *guard);
