// Makes two builds of a program comparable by name, though its files have moved and lines shifted.
#pragma once

#include "run/run.h"

// Gives the files and lines of `before` the paths and numbers that they have in `after`, which must
// outlive it, and its functions their full names there. A line that `after` no longer has becomes
// unknown. Do it only once.
void align_runs(struct run *before, const struct run *after);
