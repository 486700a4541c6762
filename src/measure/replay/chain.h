// How long a stream of instructions would take if only their dependencies held them back, on a
// processor that looks a fixed distance ahead. Also follows which fetched line each value came
// from. A zeroed chain is ready to use.
#pragma once

#include "measure/replay/step.h"

#define CHAIN_LOOKAHEAD 192
#define CHAIN_STORES 512

struct chain_value {
    uint32_t ready;  // a cycle
    uint32_t source; // one more than the latest line that it was computed from; 0 for none
};

struct chain_store {
    uint64_t address;
    struct chain_value value;
};

struct chain {
    struct chain_value registers[64];
    struct chain_store stores[CHAIN_STORES];
    uint32_t retired[CHAIN_LOOKAHEAD]; // a ring
    uint32_t count;
    uint32_t now;
};

// The `source` of the address that a step is about to use.
uint32_t chain_address_source(const struct chain *chain, const struct step *step);

// Gives the cycles that the step adds. `address` is that of its access, if it has one, and `source`
// is what a value that is loaded from there gets.
uint32_t chain_add(struct chain *chain, const struct step *step, uint64_t address, uint32_t source);
