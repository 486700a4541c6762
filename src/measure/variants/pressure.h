// Threads of payoff's that stream through memory on the CPUs that a trial leaves free, as the other
// processes of a parallel job would.
#pragma once

#include "base/error.h"

struct pressure;

// They start idle. Fails if the trial's `busy` threads leave no CPU.
MUST_CHECK struct error *pressure_create(size_t busy, struct pressure **result);
void pressure_destroy(struct pressure *pressure);

// Starts a thread for each CPU that the caller may use, which leaves out a running trial's.
MUST_CHECK struct error *pressure_start(struct pressure *pressure);

void pressure_set(struct pressure *pressure, bool is_on);
