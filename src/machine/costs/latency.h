// Times chains in which each instruction waits for the one before. Private to this folder.
#pragma once

#include "machine/costs/test_insn.h"

// A move between two files of registers can be timed only with the move back, so each is given half
// of the round trip. Any cycle in a real loop crosses both ways too.
struct crossings {
    double vector;
    double mask;
};

struct crossings latency_time_crossings(struct microbench *bench);

// Sets the cost's latencies. Its throughput must be set; `core` gives the cost of forwarding.
void latency_time_form(struct microbench *bench, const struct test_insn *test_insn,
                       const struct crossings *crossings, const struct core_costs *core,
                       struct form_cost *cost);

// Latencies are whole numbers, unless they vary with the data.
double latency_tidy(double cycles);
