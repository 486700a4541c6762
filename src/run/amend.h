// Changes a finished run file that this version of payoff has just written.
#pragma once

#include "base/error.h"
#include "run/rows.h"

// A zeroed one may be given to run_amendment_deinit(), which drops what was not committed.
struct run_amendment {
    struct sqlite3 *database;
    uint32_t counts[RUN_TABLE_COUNT];
};

MUST_CHECK struct error *run_amend_begin(const char *path, struct run_amendment *amendment);

// For a table that was empty. The rows get ids from 1.
MUST_CHECK struct error *run_amend_add(struct run_amendment *amendment, enum run_table table,
                                       const void *row);

MUST_CHECK struct error *run_amend_commit(struct run_amendment *amendment);
void run_amendment_deinit(struct run_amendment *amendment);

// Takes `prefix` out of every path and command, for a program that ran in a scratch copy.
MUST_CHECK struct error *run_amend_paths(const char *path, const char *prefix);
