// Writes what a study found to the run file: see run/rows_replay.h.
#pragma once

#include "measure/replay/study.h"

// `tick_ns` is the length of a tick of the TSC.
void replay_write_results(struct run_writer *writer, const struct replay_study *study,
                          double tick_ns);
