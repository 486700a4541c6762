// An MPI job gets one summary, from its first rank, however many recorders it has.
#pragma once

#include "cli/recording.h"

// `path` is this rank's file. If the ranks share a folder, this waits up to `patience` seconds for
// the others to finish theirs, and shows them together. Any rank but the first shows nothing.
MUST_CHECK struct error *job_summary_show(const char *path, double patience,
                                          recording_epilogue *epilogue);
