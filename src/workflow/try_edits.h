// Edits that payoff writes itself, where a fix is mechanical. Each is tried as a patch.
#pragma once

#include "run/run.h"
#include "try/search.h"

#define MOST_EDITS 10

// Adds a remedy for each edit that the profile calls for and the source allows.
MUST_CHECK struct error *edits_propose(const struct project *project, const struct run *run,
                                       struct remedy_vec *remedies);

// Saves the winners' edits as diffs beside the run file, and names them so.
MUST_CHECK struct error *edits_save(const struct project *project, const struct winners *winners,
                                    const char *run_path, struct remedy_vec *remedies);
