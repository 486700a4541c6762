// Proves an ability by using it, through the same steps as the commands, on a tiny program whose
// right profile is known. Each takes a fraction of a second, in a process of its own.
//
// Each adds what it found to `found`, or else says why the ability is lacking and what to do.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

MUST_CHECK struct error *prove_perf(struct strbuf *found);
MUST_CHECK struct error *prove_ptrace(struct strbuf *found);
MUST_CHECK struct error *prove_kernel_samples(struct strbuf *found);
MUST_CHECK struct error *prove_whole_system(struct strbuf *found); // keeps only its own program
MUST_CHECK struct error *prove_snapshots(struct strbuf *found);
MUST_CHECK struct error *prove_simulator(struct strbuf *found);
MUST_CHECK struct error *prove_try(struct strbuf *found); // can guard the user's files
