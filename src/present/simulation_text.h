// A simulated run as a whole, for people.
#pragma once

#include "present/terminal.h"
#include "run/run.h"

// The hardware, then the totals and miss rates.
void simulation_write_text(const struct run *run, const uint64_t *totals,
                           const struct terminal *terminal);

// The caches and TLBs that were simulated, if any.
void simulation_write_hardware(const struct run *run, const struct terminal *terminal);
