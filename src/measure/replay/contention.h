// What a program's threads cost each other: lines that they pass back and forth, and the caches,
// bandwidth and cores that they share. Windows run one thread at a time, and so see none of it.
//
// In one more trial, every thread times short stretches of the code that has windows: first with
// all of them running, and then one at a time.
#pragma once

#include "measure/replay/schedule.h"

// Sets the `contention` of the schedule's windows, if several threads were at work in its phase.
// Errors are in words that follow "because".
MUST_CHECK struct error *contention_measure(struct schedule *schedule, uint64_t deadline);
