// What `run` and `record` share: their options, and recording.
#pragma once

#include "cli/command.h"
#include "present/terminal.h"
#include "run/run.h"

#define PROGRAM_OPERANDS "[--] PROGRAM [ARG...]"
#define PROGRAM_DETAILS                                                                          \
    "The program keeps its own streams and signals; payoff writes to standard error only. The "  \
    "exit status is the program's, or 125 if payoff failed, or 126 or 127 if the program could " \
    "not be run or found."

#define FOLLOW_HELP "Go on until all that the program left in the background has ended too"

// Shows the run that was just recorded at `path`.
typedef struct error *recording_epilogue(const struct run *run, const char *path,
                                         const struct terminal *terminal);

// Loads the run, and calls `epilogue` with standard error.
MUST_CHECK struct error *recording_show(const char *path, recording_epilogue *epilogue);

// Parses the call, records, sets the call's status, and unless it is --quiet calls `epilogue`.
MUST_CHECK struct error *record_then(struct invocation *call, recording_epilogue *epilogue);
