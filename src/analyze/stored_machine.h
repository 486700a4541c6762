// The machine that a run was recorded on, as its file describes it.
#pragma once

#include "machine/profile.h"
#include "run/run.h"

// Fills an empty profile, which stays empty if the run does not say. Of files from several kinds of
// machine, the first counts.
void stored_machine_load(const struct run *run, struct machine_profile *profile);
