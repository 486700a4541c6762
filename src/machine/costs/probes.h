// Finds which units a form uses. A probe is an instruction that saturates one unit; a form that
// needs the same unit lengthens a run of probes, and one that does not is hidden among them.
// Private to this folder.
#pragma once

#include "machine/costs/test_insn.h"

// Cycles for each instruction of each probe alone, timed when first needed: with 16-byte vectors,
// and with 64-byte ones, beside which some cores close a port. A zeroed set is ready to use.
struct probes {
    double cycles[2][UNIT_COUNT];
};

// Sets the cost's throughput, slots and units. False if the form cannot be encoded.
bool probes_time_form(struct microbench *bench, struct probes *probes,
                      const struct test_insn *test_insn, struct form_cost *cost);

// Runs the form briefly, with no need of a quiet core. False if it cannot be encoded; and the
// process dies if the host lacks it.
bool probes_run_form(const struct test_insn *test_insn);
