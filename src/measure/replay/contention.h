// What a program's threads cost each other: lines that they pass back and forth, and the caches,
// bandwidth and cores that they share. Windows run one thread at a time, and so see none of it.
//
// In one more trial, every thread times short stretches of the code that has windows: first with
// all of them running, and then one at a time.
#pragma once

#include "measure/replay/schedule.h"

// That it takes, once its trial is ready.
#define CONTENTION_TIME (110 * NS_PER_MS)

// Whether several threads were at work in a phase.
bool contention_is_likely(const struct profile_phase *phase);

// Sets the `contention` of the schedule's windows, if it `has_company`.
// Errors are in words that follow "because".
MUST_CHECK struct error *contention_measure(struct schedule *schedule, uint64_t deadline);
