// The contest among proposals, and the findings that come of it: one for each fix, in the order of
// the time that they can be expected to save, with gains that add up to no more than the run.
#pragma once

#include "analyze/advice/proposal.h"

// The best first.
void proposals_rank(struct proposals *proposals);

// Gives each row to the best proposal that claims it, and joins the winners that are one fix.
// `owners` is by row, and comes zeroed. It keeps only those that are worth a finding.
void proposals_compete(struct proposals *proposals, struct proposal **owners, size_t row_count);

// Adds the findings.
void verdict_reach(struct proposals *proposals, struct advice *advice);
