// Writes what a study found to the run file: see run/rows_replay.h.
#pragma once

#include "measure/replay/study.h"

void replay_write_results(struct run_writer *writer, const struct replay_study *study);
